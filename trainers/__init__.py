"""Data, models, training and measurement. Nothing here knows of the search or the database."""
