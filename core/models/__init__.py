"""Model files: fitting one on tables, saving it, and applying it."""
