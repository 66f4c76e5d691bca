"""Where the line between normal and anomalous is drawn."""
