# snakemake --profile profiles/slurm all --default-resources slurm_account=... mem_mb=2000 runtime=120
executor: slurm
jobs: 100
latency-wait: 60
# For the light rules, which declare nothing. The option replaces this, so repeat it there.
default-resources: {mem_mb: 2000, runtime: 120}
# Slurm charges a job for the features that it maps, which the jobs on one machine share.
set-resources:
  extract: {turns: 1}
  encode: {turns: 1}
  train: {turns: 1, mem_mb: 3000 + 1.2 * input.size_mb}
  predict: {turns: 1, mem_mb: 3000 + input.size_mb}
  fine_tune: {mem_mb: 4500 + input.size_mb}
# GPU jobs are short, so this many take turns in one allocation.
group-components: {extract: 24, encode: 12, train: 6, predict: 24}
set-resource-scopes: {turns: local, gpu_mb: local}
# Where GPUs have a partition of their own, name your site's partitions in a file partitions.yaml,
#
#   partitions:
#     compute: {max_gpu: 0}
#     gpu: {max_gpu: 1}
#
# and uncomment the next line. Only the jobs that ask for a GPU then go to the second.
# slurm-partition-config: partitions.yaml
