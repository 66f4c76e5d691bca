"""How unlikely a point is."""
