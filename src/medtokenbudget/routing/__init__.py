"""An earlier home of the base classes, which users' methods import."""
