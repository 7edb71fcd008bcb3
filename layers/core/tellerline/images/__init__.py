"""Image decoding, cropping, filtering and alignment."""
