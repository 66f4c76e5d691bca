"""The `http` probe: what one client sees of a web service."""
