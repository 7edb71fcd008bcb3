"""Pure functions from values to reasons and decisions. Nothing here queries a store."""
