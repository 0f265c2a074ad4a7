"""One page that tells what a study found, to someone who did not run it."""
