"""Methods that pool the frozen backbone's output."""
