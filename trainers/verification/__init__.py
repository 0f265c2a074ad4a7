"""Face verification: a frozen recogniser, and a head that learns what to leave out of its embedding."""
