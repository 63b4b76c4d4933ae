"""From raw text to sequences of tokens with offsets."""

from crfcore.text.phrases import Phrases
from crfcore.text.rules import KINDS
from crfcore.text.tokenizer import Split, Tokenizer

__all__ = ["KINDS", "Phrases", "Split", "Tokenizer"]
