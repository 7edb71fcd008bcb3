"""The values that every layer shares. Nothing here reads a file, a store or a model."""
