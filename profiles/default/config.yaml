# Snakemake applies this to every run.
cores: all
# Caps the jobs that run at once on one machine. On a large one, raise it: --resources mem_mb=...
resources:
  mem_mb: 12000
# Keys decide what is out of date, not Snakemake's records of code and parameters.
rerun-triggers: mtime
drop-metadata: true
# After a kill, the same command goes on. The store has locks of its own, which die with their job.
nolock: true
rerun-incomplete: true
quiet: [host, reason]
# Starts at once, where the default solves a linear programme before every job.
scheduler: greedy
