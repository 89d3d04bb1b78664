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
      outs:
        - results/${key}/metrics.json: &in_git {cache: false, persist: true}
        - results/${key}/provenance.json: *in_git
        - results/${key}/.published.json: *in_git
        - results/${key}/probabilities.safetensors.xz: *in_git
        - results/${key}/claims.csv: *in_git
        - results/${key}/classes.csv: *in_git
        - results/${key}/contrasts.csv: *in_git
        - results/${key}/counts.csv: *in_git
        - results/${key}/curves.csv: *in_git
        - results/${key}/differences.csv: *in_git
        - results/${key}/intervals.csv: *in_git
        - results/${key}/leakage.csv: *in_git
        - results/${key}/lesions.csv: *in_git
        - results/${key}/merging_priors.csv: *in_git
        - results/${key}/metrics.csv: *in_git
        - results/${key}/predictions.csv: *in_git
        - results/${key}/recall.csv: *in_git
        - results/${key}/reliability.csv: *in_git
        - results/${key}/roc.csv: *in_git
        - results/${key}/strata.csv: *in_git
        - results/${key}/summary.csv: *in_git
        - results/${key}/training.csv: *in_git
        - results/${key}/unexplored.csv: *in_git
        - paper/generated/${key}: *in_git
