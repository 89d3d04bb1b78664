"""The same classes as in `medtokenbudget.methods.base`."""

from medtokenbudget.methods.base import Learned, Method, Reduction, Selector

__all__ = ["Learned", "Method", "Reduction", "Selector"]
