PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --python
# Tests wait for a quarter of their time, so three workers keep two cores busy.
WORKERS ?= 3
TEST_MODELS := smollm2-360m smollm2-1.7b embeddings
BENCHMARKS := startup agent_loop notebook_run install_size responsiveness scale checkpoints \
  data_diff files sql outside_agent retrieval sidebar inline_completion sourced_numbers
COLAB_PINS := ipython==7.34.0 ipykernel==6.17.1 ipywidgets==7.7.1 jupyter_client==7.4.9 \
  traitlets==5.7.1 pandas==2.2.3 numpy==2.1.3 sqlglot==25.20.2

.PHONY: demo check test test-quick test-models lint bench docs

# Running this is consent to download the embedded model. LAB_ARGS go to JupyterLab.
demo: .venv/.demo
	$(BIN)/seshat lab --download-model notebooks/quickstart.ipynb $(LAB_ARGS)

# Where this is set, each test worker compiles every library that it imports, on every run.
check test: export PYTHONDONTWRITEBYTECODE =

check:
	@$(MAKE) --no-print-directory -j 2 lint test-quick

test-quick: .venv/.dev
	$(BIN)/python -m pytest -q -n $(WORKERS) --dist worksteal --quick -r fE

# The downloads mostly wait for the network, so the linters run meanwhile.
test:
	@$(MAKE) --no-print-directory -j 2 test-models lint .venv-oldest/.ready \
	  .venv-collaboration/.ready
	$(INSTALL) $(BIN)/python -e '.[objects,engines]'
	.venv-oldest/bin/python -m pytest -q -n 2 tests/data tests/documents/test_images.py \
	  --ignore tests/data/snapshots/test_libraries.py
	.venv-oldest/bin/python -m pytest -q tests/effects tests/tools/sql -k duckdb
	$(BIN)/python -m pytest -q -n $(WORKERS) --dist worksteal

test-models: .venv/.dev
	@for model in $(TEST_MODELS); do \
	  SESHAT_MODELS_DIR=.cache/models $(BIN)/seshat download $$model \
	    || echo "Tests that need $$model will be skipped."; \
	done

lint: .venv/.dev node_modules/.ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent check

# A missed target is printed as MISSED. Only a benchmark that breaks makes this fail.
bench: .venv/.dev
	@status=0; for name in $(BENCHMARKS); do \
	  echo; echo "== $$name"; $(BIN)/python benchmarks/$$name.py || status=1; \
	done; exit $$status

docs: .venv/.dev
	$(BIN)/python -X utf8 -m seshat_jupyter.views.reference > docs/tools.md

.venv/.installer:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	@touch $@

# An editable install copies the sidebar, so it is installed again when that changes.
.venv/.demo: pyproject.toml .venv/.installer $(wildcard seshat_jupyter/labextension/lib/*)
	$(INSTALL) $(BIN)/python -e '.[lab,local,data,sql]' --reinstall-package seshat-jupyter
	@touch $@

.venv/.dev: pyproject.toml .venv/.installer
	$(INSTALL) $(BIN)/python -e '.[lab,local,data,sql,mcp,web,rag,browser,notify,dev]'
	@touch $@

# Only the sidebar's lint and type check need Node.js.
node_modules/.ready: package.json
	npm install --silent --no-audit --no-fund --ignore-scripts
	@touch $@

# Kernel, browser and data tests also run against the oldest supported versions, which are Colab's.
.venv-oldest/.ready: pyproject.toml .venv/.installer
	$(BIN)/python -m uv venv --quiet --allow-existing --python $(BIN)/python .venv-oldest
	$(INSTALL) .venv-oldest/bin/python -e '.[data,sql,dev]' $(COLAB_PINS) 'duckdb<2' \
	  'jupyterlab_widgets<2' 'ibis-framework[duckdb]'
	@touch $@

# Wherever jupyter-collaboration is installed it is switched on, so its server lives apart.
.venv-collaboration/.ready: pyproject.toml .venv/.installer $(wildcard seshat_jupyter/labextension/lib/*)
	$(BIN)/python -m uv venv --quiet --allow-existing --python $(BIN)/python .venv-collaboration
	$(INSTALL) .venv-collaboration/bin/python -e '.[lab]' jupyter-collaboration \
	  --reinstall-package seshat-jupyter
	@touch $@
