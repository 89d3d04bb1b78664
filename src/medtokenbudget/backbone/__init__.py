"""The frozen Vision Transformer and the features that it yields."""
