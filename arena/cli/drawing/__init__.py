"""Tables as people read them on a terminal. `formats.show` loads a module only when it has something to draw."""
