"""Held-out rows: how they are chosen, and how models are tuned and scored on them."""
