# A stage for each study. Snakemake decides what runs inside it.
vars:
  - ../params.yaml
stages:
  study:
    foreach: ${studies}
    do:
      wdir: ..
      cmd: snakemake all --config study=${key}
      # A study of your own files needs true, since DVC does not watch them.
      always_changed: false
      deps: [Snakefile, constraints.txt, paper/published.csv, src, workflow]
      params:
        - allow_unofficial
        - budget
        - budgets
        - compute
        - features
        - lats
        - mirror
        - priors
        - seeds
        - studies.${key}
        - train
      # Git has these. They are listed so that DVC notices when they belong to another run.
      # provenance.json stands for the tables that only some studies have.
      outs:
        - results/${key}/metrics.json: &in_git {cache: false, persist: true}
        - results/${key}/provenance.json: *in_git
        - results/${key}/.published.json: *in_git
        - results/${key}/probabilities.safetensors.xz: *in_git
        - results/${key}/claims.csv: *in_git
        - results/${key}/classes.csv: *in_git
        - results/${key}/counts.csv: *in_git
        - results/${key}/lesions.csv: *in_git
        - results/${key}/metrics.csv: *in_git
        - results/${key}/predictions.csv: *in_git
        - results/${key}/summary.csv: *in_git
        - paper/generated/${key}: *in_git
