"""The way in for `hpo`: a study's samples and settings become a task that trains and scores trials."""
