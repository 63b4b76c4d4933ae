"""Optimisers. They know an objective and its gradient, or per-sequence updates; not strings or labels."""
