"""A package that main.py imports at once."""
