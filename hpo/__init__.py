"""Find the models that best trade off utility, fairness and privacy."""
