# snakemake --profile profiles/slurm all --default-resources slurm_account=...
executor: slurm
jobs: 100
latency-wait: 60
# Where GPUs have a partition of their own, name your site's partitions in a file partitions.yaml,
#
#   partitions:
#     compute: {max_gpu: 0}
#     gpu: {max_gpu: 1}
#
# and uncomment the next line. Only the jobs that ask for a GPU then go to the second.
# slurm-partition-config: partitions.yaml
