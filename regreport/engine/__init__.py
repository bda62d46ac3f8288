"""Blocks of typed rows, and the summaries and reductions of them that merge."""
