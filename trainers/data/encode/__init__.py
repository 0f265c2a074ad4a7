"""Step 4: from a table's inputs to the numbers that a model reads."""
