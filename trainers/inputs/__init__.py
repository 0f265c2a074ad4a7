"""What a model reads: encoded tables, frozen features, or pixels for a backbone to learn from."""
