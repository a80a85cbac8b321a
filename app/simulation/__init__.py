"""Synthetic traffic through the real estimators, policies, period rule and verdict."""
