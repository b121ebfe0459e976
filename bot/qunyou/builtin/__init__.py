"""Built-in functions and function plugins. Each module's `declare(parts)` is called at start."""
