"""The three objectives, their intervals, and the attackers."""
