"""The same names as in `medtokenbudget.methods.base`."""

from medtokenbudget.methods.base import *  # noqa: F403
