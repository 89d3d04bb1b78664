"""What the Snakemake rules call: the plan of a study, its cache keys and its store."""
