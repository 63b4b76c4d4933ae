"""Models: features, scheme and weights. They know neither scikit-learn nor files."""
