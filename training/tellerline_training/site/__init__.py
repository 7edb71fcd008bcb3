"""Fine-tune the reader on one installation's (site's) own checks, labelled with typed values."""
