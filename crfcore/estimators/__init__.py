"""scikit-learn estimators: parameters and conventions. The models do the computing."""
