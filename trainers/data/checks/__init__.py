"""What the samples cannot measure, what would flatter a figure, and whom a figure covers."""
