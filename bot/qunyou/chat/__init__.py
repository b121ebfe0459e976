"""Plain types, and the protocols that upper layers implement."""
