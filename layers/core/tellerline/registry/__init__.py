"""Immutable model versions, and the pointer to the one in production."""
