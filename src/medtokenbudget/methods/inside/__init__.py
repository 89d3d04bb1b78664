"""Methods that cut tokens within the backbone's blocks."""
