"""Code agents: the protocols by which a target asks for code to be run, and their episodes."""
