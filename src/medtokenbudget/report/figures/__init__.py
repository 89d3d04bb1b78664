"""Each plot, and their one style."""
