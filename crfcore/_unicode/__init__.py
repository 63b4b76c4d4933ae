"""Unicode 14.0 as a table of our own, so that a saved model gives the same answers on every Python."""

from crfcore._unicode.characters import fold, lower

__all__ = ["fold", "lower"]
