# `dvc repro` and `dvc exp run` run this file. So they run what `study` names, through its stage in
# results/dvc.yaml or paper/dvc.yaml. The graph of jobs lives in the Snakefile.
stages:
  # Only the chosen study's models go into DVC's cache, because a checkout fails on a cached output
  # that has not been made. The stage lists them, the artifacts and the page in models.dvc, file by file.
  # The study's own stage has shown the figures already.
  models:
    cmd: snakemake models > /dev/null && cp results/${study}/metrics.json metrics.json
    deps:
      - results/${study}/metrics.json
      - src
      - workflow
    params:
      - params.yaml:

metrics:
  - metrics.json

# From a copy in DVC's cache, which unlike git holds the demo's results too.
plots:
  - accuracy:
      template: workflow/plots/by_method.json
      title: Accuracy (%) by token budget
      x: budget
      y:
        results/${study}/artifacts/results/summary.csv: accuracy
  - macro_f1:
      template: workflow/plots/by_method.json
      title: Macro F1 (%) by token budget
      x: budget
      y:
        results/${study}/artifacts/results/summary.csv: macro_f1
  - retention:
      template: workflow/plots/by_method.json
      title: Lesion retention (%) by token budget
      x: budget
      y:
        results/${study}/artifacts/results/summary.csv: retention
