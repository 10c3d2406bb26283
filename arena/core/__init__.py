"""Types, errors and randomness that every layer shares."""

VERSION = "0.1.0"
