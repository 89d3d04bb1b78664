"""One module a rule. A run shows the module's docstring when the job starts.

Its function `run` takes the output folder, and the rule's named inputs and settings.
"""
