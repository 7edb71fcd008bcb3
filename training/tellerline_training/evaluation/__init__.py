"""Evaluate the models against labels."""
