"""Optimisers. They know an objective and its gradient; not strings, labels or logs."""
