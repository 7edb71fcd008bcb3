"""Image cash letters: X9.37 and X9.100-187."""
