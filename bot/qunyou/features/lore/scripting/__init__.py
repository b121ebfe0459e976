"""What an entry may hold besides words: EJS, variables, and placeholders for tables."""
