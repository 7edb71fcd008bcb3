"""Train the alias detector and build the thesaurus of alias groups."""
