"""Reading checks: locating fields, reading lines, and decoding them under grammars."""
