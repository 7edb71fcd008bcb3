"""Generate synthetic check images, and simulate their scanning and photography.

The numeric literals in this package are hand-tuned parameters of random distributions. The order of
the calls to `rng` determines the image for a seed.
"""
