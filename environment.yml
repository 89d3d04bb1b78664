# An alternative to `make`'s .venv. conda-forge has no snakemake, so pip installs the packages.
# docs/pipeline.md says how to leave NVIDIA's libraries out.
name: medtokenbudget
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .
