"""Real servers on loopback, each living in a directory of its own."""
