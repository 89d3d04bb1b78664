# This text is part of every download's cache key: any edit, even of a comment, fetches them again.
from medtokenbudget.pipeline.downloads import run

run(snakemake)
