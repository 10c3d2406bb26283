"""Step 3: from a table or a network to every policy that it could stand for."""
