"""The `host` source: this machine, or the container that the daemon runs in."""
