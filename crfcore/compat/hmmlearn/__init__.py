"""A stand-in for hmmlearn: `from crfcore.compat.hmmlearn import hmm`."""
