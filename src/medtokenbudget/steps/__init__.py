"""One module a rule. Its function `run` takes the output folder, and the rule's named inputs and
settings."""
