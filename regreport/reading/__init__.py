"""Files as people save them, turned into a typed table."""
