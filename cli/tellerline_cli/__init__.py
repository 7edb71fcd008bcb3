"""The `tellerline` command."""
