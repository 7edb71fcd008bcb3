"""The HTTP service, and the web framework that it shares with the review desk."""
