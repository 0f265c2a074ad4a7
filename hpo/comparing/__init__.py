"""`hpo compare`: methods side by side, over data sets and seeds."""
