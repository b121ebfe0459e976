"""The ways in: OneBot, other NoneBot adapters, the terminal."""
