"""From scores to alerts, incidents and their explanations."""
