"""Train the note classifier."""
