"""Fairwashing audits: how fair could these decisions be made to look, and can a sample be trusted?"""
