"""Typed blocks of rows, and the design matrices made from them."""
