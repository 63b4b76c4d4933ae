"""From raw text to sequences of tokens with offsets."""

from crfcore.text.rules import KINDS
from crfcore.text.tokenizer import Split, Tokenizer

__all__ = ["KINDS", "Split", "Tokenizer"]
