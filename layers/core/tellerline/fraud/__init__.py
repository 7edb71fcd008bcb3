"""Fraud detection: evidence that a check should not be paid."""
