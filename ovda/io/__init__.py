"""File systems, tables, hashing, limits and terminal output."""
