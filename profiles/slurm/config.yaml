# snakemake --profile profiles/slurm all
# Add your site's account and partition: --default-resources slurm_account=... slurm_partition=...
executor: slurm
jobs: 100
latency-wait: 60
