"""Analyses, and what further ones show: the rows that conclusions hang on, and the cures that help."""
