"""Functions, function plugins, skills, and the one rule for what is available."""
