"""Compare, search and screen the names of people and organisations."""
