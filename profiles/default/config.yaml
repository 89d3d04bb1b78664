# Snakemake applies this to every run.
cores: all
# Caps the jobs that run at once. On a large machine, raise it with --resources mem_mb=...
resources:
  mem_mb: 12000
# Keys decide what is out of date, not Snakemake's records of code and parameters.
rerun-triggers: mtime
drop-metadata: true
# After a kill, the same command goes on. The store has locks of its own, which die with their job.
nolock: true
rerun-incomplete: true
# Steps report their own progress.
quiet: [rules, host, reason]
