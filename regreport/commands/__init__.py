"""What each command works out. The command line and the Python API both call these."""
