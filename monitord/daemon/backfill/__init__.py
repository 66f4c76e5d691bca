"""Learning from the history of a source, in the background."""
