"""Before a study: drafting its file from a table, and checking its data."""
