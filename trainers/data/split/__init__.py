"""Step 3: which rows train a model, and which measure it."""
