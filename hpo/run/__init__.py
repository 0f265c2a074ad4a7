"""Running a study: the worker, and launching workers."""
