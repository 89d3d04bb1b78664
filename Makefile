PYTHON ?= python3
CPU_INDEX ?= https://download.pytorch.org/whl/cpu
# For an environment of your own: make test-gpu BIN=/its/bin READY=
BIN = .venv/bin
READY = .venv/ready
INSTALL = $(BIN)/pip install --quiet --constraint constraints.txt
OWN_PATH := $(PATH)
export PATH := $(abspath $(BIN)):$(PATH)
export DVC_NO_ANALYTICS := 1

# A Python's version if it is new enough, and otherwise nothing.
version = $(shell PATH="$(OWN_PATH)" $(1) -c 'import sys; v = sys.version_info; v < (3, 11) or print(*v[:2])' 2>/dev/null)
FOUND := $(call version,.venv/bin/python)
WANTED := $(call version,$(PYTHON))
# Any Python that is new enough will do for .venv, unless PYTHON names one.
SUITS := $(if $(filter file,$(origin PYTHON)),$(FOUND),$(if $(subst $(WANTED),,$(FOUND)),,$(FOUND)))

.PHONY: all install install-cpu venv test test-full test-gpu test-slurm lint check-tables graph

all: $(READY)
	$(BIN)/snakemake --cores 8 all

install: $(READY)

# pip then finds torch installed, and fetches none of NVIDIA's libraries.
install-cpu: venv
	$(INSTALL) --force-reinstall --no-deps --index-url $(CPU_INDEX) torch torchvision
	$(INSTALL) --editable ".[dev]"
	touch $(READY)

test: $(READY)
	$(BIN)/pytest -n auto -m "not slow and not slurm and not gpu"

test-full: $(READY)
	$(BIN)/pytest -n auto -m "slow and not gpu"

# Without a card these fail; they do not skip. CARD=cpu lets the CPU stand in.
test-gpu: $(READY)
	$(BIN)/python -m pytest $(if $(filter cpu,$(CARD)),-n auto) -m gpu tests/gpu

test-slurm: $(READY)
	$(INSTALL) --editable ".[slurm]"
	$(BIN)/pytest -m slurm

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow

# Fails if the committed tables, plots and prose are not what the committed results give.
check-tables: $(READY)
	$(BIN)/snakemake --cores 2 tables
	git diff --exit-code HEAD -- paper/generated results/paper/metrics.json README.md docs/results.md docs/glossary.md
	! git ls-files --others --exclude-standard paper/generated | grep .

# The rules past the manifest are known once it is made.
graph: $(READY)
	$(BIN)/snakemake data
	$(BIN)/snakemake --rulegraph | tred | dot -Tsvg -Grankdir=LR -o docs/rules.svg

.venv/ready: pyproject.toml constraints.txt $(if $(SUITS),,venv) | venv
	$(INSTALL) --editable ".[dev]"
	touch $@

# A .venv of the wrong Python is replaced only if it has the mark that this recipe leaves.
venv:
ifeq ($(and $(SUITS),$(wildcard .venv/bin/pip)),)
	@test -n "$(WANTED)" || { echo "Error: $(PYTHON) is not Python 3.11 or later. Name one: make PYTHON=python3.11"; false; }
	@test ! -e .venv || test -e .venv/made-by-make || { echo "Error: .venv has the wrong Python, or no pip. Delete it or move it away, and run make again."; false; }
	mkdir -p .venv && touch .venv/made-by-make
	rm -rf $(addprefix .venv/,bin include lib lib64 share pyvenv.cfg ready)
	PATH="$(OWN_PATH)" $(PYTHON) -m venv .venv
endif
