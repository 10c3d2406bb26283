"""The rules of each environment, and their compilation to tables."""
