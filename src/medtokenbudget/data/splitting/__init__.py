"""Which images belong together, and which of them train, validate and test."""
