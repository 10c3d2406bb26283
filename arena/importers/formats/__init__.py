"""Step 1: from a file's bytes to plain data, without running anything in the file."""
