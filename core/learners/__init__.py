"""Estimators that learn from picked subsets."""
