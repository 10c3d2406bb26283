"""From results to tables. Nothing here plays a game or reads the database."""
