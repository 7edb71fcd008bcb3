"""Training and evaluation of the fraud model."""
