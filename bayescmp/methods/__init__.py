"""What a study compares: the methods that have names, and any classifier that a user brings."""
