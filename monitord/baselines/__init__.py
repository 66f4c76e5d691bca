"""What each series is expected to be."""
