"""Step 4: from the policies that a file could stand for to one of them, or to a question."""
