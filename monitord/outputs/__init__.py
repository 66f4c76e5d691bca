"""What monitord shows and sends."""
