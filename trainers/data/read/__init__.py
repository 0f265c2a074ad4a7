"""Step 1: from a user's files, or a named data set's, to a table."""
