"""From downloads and folders to a manifest of images, labels, groups and masks."""
