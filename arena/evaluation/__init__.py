"""How policies do: from exact results and stored matches to estimates."""
