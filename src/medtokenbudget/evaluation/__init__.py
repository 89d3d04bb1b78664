"""From per-image predictions to metrics and statistics."""
