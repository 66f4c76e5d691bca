"""Commands that work on recorded history."""
