# This text is part of every cache key: any edit, even of a comment, computes everything again.
from medtokenbudget.pipeline.job import run

run(snakemake)
