"""Views of results. Nothing here computes a statistic."""
