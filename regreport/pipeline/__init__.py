"""What the user asked for, turned into a result."""
