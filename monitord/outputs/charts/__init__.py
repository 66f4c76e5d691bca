"""What the status page and the report share: bounded history, its drawing, and the templates."""
