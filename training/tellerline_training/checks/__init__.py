"""Training the networks that read checks."""
