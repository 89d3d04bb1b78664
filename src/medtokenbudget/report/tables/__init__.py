"""Each table, built from `Results` as a `Table`."""
