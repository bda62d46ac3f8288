"""One file for each assumption: evidence in, an outcome out."""
