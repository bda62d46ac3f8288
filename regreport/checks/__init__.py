"""A check is one file, named by its id, and that id in the `checks` of each family that gets it."""
