"""The sampling loop and its record of games."""
