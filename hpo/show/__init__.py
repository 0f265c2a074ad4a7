"""A front and its models in words and plain tables, and how the terminal and Markdown print those."""
