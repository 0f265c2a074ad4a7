"""Shipping one model of a study: its folder, its model card, and the check that it is the one measured."""
