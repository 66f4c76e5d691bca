"""The `access_log` source: the traffic of a web server, from its log."""
