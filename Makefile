# Every target sets up its own environment. ARGS go to wmdl-study.
# The library runs on Python 3.15 too, but its rivals EconML and stochtree have no build for it yet.
PYTHON ?= python$(shell cat .python-version)
ARGS ?=
BIN := .venv/bin
READY := .venv/.installed

# A .venv is kept if it was finished in this folder, still runs, has the Python that was asked for
# (any build of the default, if none was), and holds no xgboost-cpu, which clashes with xgboost.
stamp = $$($(1) -VV) in $$(pwd -P)
ASKED := $(if $(filter file,$(origin PYTHON)),$(BIN)/)$(PYTHON)
USABLE := $(shell exec 2>/dev/null; test "$$(cat $(READY))" = "$(call stamp,$(ASKED))" \
	&& $(BIN)/python -c 'import pip' && echo yes)
STALE := $(if $(USABLE),$(wildcard .venv/lib/*/site-packages/xgboost_cpu-*),yes)

BENCH := benchmark handwritten rotated ablation members individual
EXTENDED := robustness balance weights transfer fusing gaps competitors
PROTOCOL := protocol literal

.PHONY: help test lint reproduce quick protocol bench timing coverage extended results verify
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "%-10s %s\n", $$1, $$2 }' Makefile

# A link is removed first, so that the environment it points to is never cleared.
$(READY): pyproject.toml constraints.txt $(if $(STALE),FORCE)
ifneq ($(STALE),)
	test ! -L .venv || rm .venv
	$(PYTHON) -m venv --clear .venv
endif
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	echo "$(call stamp,$(BIN)/python)" > $@

test: $(READY) ## Run the tests
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4

# mypy cannot follow the package-dir mapping, so it reads wmdl_study from a folder of links.
lint: $(READY) ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	mkdir -p build/typing/wmdl_study
	touch build/typing/wmdl_study/__init__.py
	for p in conf experiments scenarios scripts; do ln -sfn ../../../$$p build/typing/wmdl_study/$$p; done
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The study itself knows what is left to do, so it is always asked. In a clone, it computes the
# committed rows again and says how far it is from them.
results/%: $(READY) FORCE
	$(BIN)/wmdl-study experiment=$* output_dir=$@ recompute=true set_aside_stale=true $(ARGS)

FORCE:

reproduce: results/paper ## Run the paper's study into results/paper

quick: $(READY) ## Draw the paper's exhibits from two replicates, into outputs/quick
	$(BIN)/wmdl-study experiment=paper replicates=2 set_aside_stale=true output_dir=outputs/quick $(ARGS)

protocol: $(addprefix results/,$(PROTOCOL)) ## Try other readings of the paper's set-up

bench: $(addprefix results/,$(BENCH)) timing ## Compare the default estimator with its peers

timing: $(READY) ## Time it against them, up to a million rows
	$(BIN)/python -m wmdl_study.experiments.timing results/timing
	$(BIN)/python -m wmdl_study.experiments.interfaces results/timing
	$(BIN)/python -m wmdl_study.scripts.timing results/timing

coverage: results/coverage ## Measure the coverage of intervals and the size of the test

extended: $(addprefix results/,$(EXTENDED)) ## Test the theory and the newer methods

results: $(READY) ## Redraw every exhibit and results/README.md from the CSVs
	$(BIN)/python -m wmdl_study.scripts.timing results/timing
	$(BIN)/wmdl-exhibits results

verify: $(READY) ## Recompute the first replicate of every committed result, and compare
	for run in results/*/run.json; do $(BIN)/wmdl-replay $${run%/run.json} || exit 1; done
