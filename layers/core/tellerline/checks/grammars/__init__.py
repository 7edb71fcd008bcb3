"""Each field's grammar: decodes a line's slots into ranked values."""
