"""Export a note model as integer C, for validator hardware."""
