"""What the workflow needs beyond Snakemake."""
