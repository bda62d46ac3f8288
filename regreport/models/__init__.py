"""Estimators, and the sums over rows that they need."""
