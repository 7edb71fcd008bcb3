"""Classify a banknote's design."""
