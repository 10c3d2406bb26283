"""Tables as people read them on a terminal. Each module loads when it has something to draw."""
