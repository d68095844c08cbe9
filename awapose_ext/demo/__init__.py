"""Synthetic data sets, and the demo that trains on them."""
