"""Starting a study of one's own, in any folder."""
