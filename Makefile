PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1
INSTALL = .venv/bin/pip install --quiet --constraint constraints.txt
READY = .venv/ready

.PHONY: all test test-full test-slurm lint check-tables graph

all: $(READY)
	.venv/bin/snakemake --cores 8 all

test: $(READY)
	.venv/bin/pytest -n auto -m "not slow and not slurm"

test-full: $(READY)
	.venv/bin/pytest -n auto -m slow

test-slurm: $(READY)
	$(INSTALL) --editable ".[slurm]"
	.venv/bin/pytest -m slurm

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/snakefmt --check Snakefile workflow

# Fails if the committed tables and plots are not what the committed results give.
check-tables: $(READY)
	.venv/bin/snakemake --cores 2 tables
	git diff --exit-code HEAD -- paper/generated
	! git ls-files --others --exclude-standard paper/generated | grep .

# The rules past the manifest are known once it is made.
graph: $(READY)
	.venv/bin/snakemake --until manifest
	.venv/bin/snakemake --forceall --rulegraph | tred | dot -Tsvg -Grankdir=LR -o docs/rules.svg

$(READY): pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --editable ".[dev]"
	touch $@
