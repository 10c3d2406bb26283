"""From played episodes to an artifact."""
