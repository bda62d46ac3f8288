"""From the options and a table to a model's rows and its design matrix."""
