"""Cutting tokens after the backbone, and training a classifier on what is left."""
