# The paper, after each of its studies.
vars:
  - ../params.yaml
stages:
  # DVC cannot expand a list in `deps`. So a stage for each study fills one folder, and that is the dep.
  record:
    foreach: ${paper}
    do:
      wdir: ..
      cmd: mkdir -p paper/build/studies && cp results/${item}/provenance.json paper/build/studies/${item}.json
      deps:
        - results/${item}/provenance.json
      outs:
        - paper/build/studies/${item}.json: {cache: false}
  paper:
    wdir: ..
    cmd: snakemake paper
    deps: [paper/build/studies, paper/paper.tex, paper/prose, paper/references.bib, src, workflow]
    params: [paper]
    outs:
      - paper/paper.pdf: &in_git {cache: false, persist: true}
    metrics:
      - results/paper/metrics.json: *in_git
