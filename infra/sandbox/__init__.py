"""The stack of template.yaml, run on moto with no AWS account."""
