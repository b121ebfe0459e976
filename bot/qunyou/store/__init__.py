"""Schema, migrations and queries."""
