"""The HTTP API and the dashboard: parse, make one call, format."""
