# The graph lives in the Snakefile. DVC versions what goes into it and what comes out.
stages:
  data:
    cmd: snakemake data
    # Add your own data files here.
    deps:
      - Snakefile
      - constraints.txt
      - src
      - workflow
    params: [study, studies, mirror, allow_unofficial, features, priors]
    outs:
      - results/${study}/artifacts/download: &kept {persist: true}
      - results/${study}/artifacts/synthesize: *kept
      - results/${study}/artifacts/backbone: *kept
      - results/${study}/artifacts/manifest: *kept
      - results/${study}/artifacts/masks: *kept

  models:
    cmd: snakemake models
    # Add the files of your own methods here.
    deps:
      - Snakefile
      - constraints.txt
      - src
      - workflow
      - results/${study}/artifacts/backbone
      - results/${study}/artifacts/manifest
      - results/${study}/artifacts/masks
    params:
      - params.yaml:
    outs:
      - results/${study}/artifacts/train: *kept
      - results/${study}/artifacts/predict: *kept
      - results/${study}/artifacts/scorer: *kept
      - results/${study}/artifacts/probe: *kept
      - results/${study}/artifacts/tune: *kept
      - results/${study}/artifacts/classify: *kept
      - results/${study}/artifacts/fine_tune: *kept
      - results/${study}/artifacts/infer: *kept

  report:
    cmd: snakemake all
    deps:
      - Snakefile
      - constraints.txt
      - paper/published.csv
      - src
      - workflow
      - results/${study}/artifacts/backbone
      - results/${study}/artifacts/manifest
      - results/${study}/artifacts/predict
      - results/${study}/artifacts/classify
      - results/${study}/artifacts/infer
    params:
      - params.yaml:
    outs:
      - results/${study}/artifacts/results: *kept
      - results/${study}/models: *kept
      - results/${study}/report.html: *kept
      # Git has these. They are listed so that DVC notices when they belong to another run.
      - results/${study}/claims.csv: &in_git {cache: false, persist: true}
      - results/${study}/classes.csv: *in_git
      - results/${study}/contrasts.csv: *in_git
      - results/${study}/counts.csv: *in_git
      - results/${study}/curves.csv: *in_git
      - results/${study}/differences.csv: *in_git
      - results/${study}/intervals.csv: *in_git
      - results/${study}/leakage.csv: *in_git
      - results/${study}/lesions.csv: *in_git
      - results/${study}/merging.csv: *in_git
      - results/${study}/merging_differences.csv: *in_git
      - results/${study}/merging_priors.csv: *in_git
      - results/${study}/metrics.csv: *in_git
      - results/${study}/metrics.json: *in_git
      - results/${study}/predictions.csv: *in_git
      - results/${study}/probabilities.safetensors.xz: *in_git
      - results/${study}/provenance.json: *in_git
      - results/${study}/recall.csv: *in_git
      - results/${study}/reliability.csv: *in_git
      - results/${study}/roc.csv: *in_git
      - results/${study}/strata.csv: *in_git
      - results/${study}/summary.csv: *in_git
      - results/${study}/training.csv: *in_git
      - results/${study}/unexplored.csv: *in_git
      - paper/generated/${study}: *in_git

# Copies in DVC's cache, which unlike git holds the demo's results too.
metrics:
  - results/${study}/artifacts/results/metrics.json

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
