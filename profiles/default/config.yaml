# Snakemake applies this to every run.
__use_yte__: true
__definitions__:
  - import os
  - from medtokenbudget.config_files import check_command_line; check_command_line()
  - from medtokenbudget.hardware.cards import memory_limit
cores: all
resources:
  # Running jobs claim at most this machine's memory. --resources mem_mb=... sets another limit.
  mem_mb: ?os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 10**6
  # The same for the card's.
  gpu_mb: ?memory_limit()
  # On a cluster, the jobs of a group take turns on one card. profiles/slurm asks for this.
  turns: 1
# The rules that say `cache: True` keep their outputs in the store. Any one name turns that on for all:
# an empty list would not be passed on to a cluster's jobs.
cache: [download]
# After a kill, the same command goes on. Snakemake's lock would outlive its run; ours does not.
nolock: true
rerun-incomplete: true
# Starts at once, where the default solves a linear programme before every job.
scheduler: greedy
# A line for each job. --verbose brings back Snakemake's own account.
logger: medtokenbudget
quiet: [host, reason]
