"""The public data sets: where they are published, and how they are unpacked."""
