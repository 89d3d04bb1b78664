"""What the Snakemake rules call: keys, the store, the steps and publishing."""
