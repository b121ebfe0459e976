"""Long-term memory and jargon."""
