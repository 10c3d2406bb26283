"""Step 2: from plain data to the tables and networks in it, whose inputs have no meaning yet."""
