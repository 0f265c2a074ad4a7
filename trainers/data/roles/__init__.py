"""Step 2: which columns are the labels, the people, the inputs, the weights and the scores."""
