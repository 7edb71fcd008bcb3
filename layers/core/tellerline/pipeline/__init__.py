"""The pipeline: the table of stages, their context, and local batches."""
