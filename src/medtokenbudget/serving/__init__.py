"""Exported models, and applying them to new images."""
