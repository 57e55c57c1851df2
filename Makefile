PYTHON_VERSION := $(shell cat .python-version)
NODE_VERSION := $(shell cat .node-version)
PYTHON ?= $(or $(shell command -v python$(PYTHON_VERSION)),python3)
BIN := .venv/bin
COMMA := ,
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# torch pins its own CUDA packages. Leaving them out lets its CPU build use the same file.
CUDA_PACKAGES := ^(nvidia-|cuda-|triton=)

.PHONY: run test gpu lint types browser requirements space

run: .venv/run.stamp
	$(BIN)/python app.py $(ARGS)

test: lint browser
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# On a host with Python 3.12 and the dependencies installed: make gpu GPU_PYTHON=python3
GPU_PYTHON ?= $(BIN)/python
gpu: $(if $(filter $(BIN)/%,$(GPU_PYTHON)),.venv/dev.stamp)
	$(GPU_PYTHON) -c "import torch; assert torch.cuda.is_available(), 'no CUDA device'"
	ATTNVIZ_CUDA_GRAPHS=1 $(GPU_PYTHON) -m pytest tests/test_cuda.py
	ATTNVIZ_CUDA_GRAPHS=1 $(GPU_PYTHON) -m benchmarks.gpu

lint: types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent check

# Generate the TypeScript declarations of the payloads from their Python types.
types: .venv/dev.stamp node_modules/.stamp
	mkdir -p build
	$(BIN)/python -m attnviz.server.schema > build/schema.json
	npm run --silent types -- --input build/schema.json

# The tests use a Chromium on PATH, or else Playwright's own. The headless shell is the fastest.
browser: .venv/dev.stamp
	@command -v chromium-headless-shell || command -v chromium || command -v chromium-browser \
	|| command -v google-chrome \
	|| { command -v apt-get && $(SUDO) apt-get update && $(SUDO) apt-get install -y chromium-headless-shell; } \
	|| $(BIN)/playwright install chromium

# Write a directory that is ready to push as a Hugging Face Space. It needs only Python.
SPACE ?= build/space
space:
	$(PYTHON) deploy/build_space.py "$(SPACE)"

# Compile requirements.txt from pyproject.toml: the latest releases that the tests can run with.
COMPILE := $(BIN)/uv pip compile pyproject.toml --universal --upgrade --quiet --no-header --no-annotate
requirements: .venv/dev.stamp
	$(COMPILE) --extra dev --output-file .venv/constraints.txt
	$(COMPILE) --constraints .venv/constraints.txt --output-file .venv/compiled.txt
	{ echo "# Compiled from pyproject.toml by make requirements."; \
	grep -Ev '$(CUDA_PACKAGES)' .venv/compiled.txt; } > requirements.txt

# An environment without this stamp is from another Python or an older release, and is replaced.
.venv/python-$(PYTHON_VERSION).stamp:
	$(if $(shell $(PYTHON) -c 'import sys; print("ok" * (sys.version_info >= ($(subst .,$(COMMA),$(PYTHON_VERSION)))))' 2>/dev/null),,\
		$(error attnviz needs Python $(PYTHON_VERSION) or later. Install it, or set PYTHON to its path))
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/run.stamp: .venv/python-$(PYTHON_VERSION).stamp pyproject.toml requirements.txt
ifdef TORCH_BACKEND
	$(BIN)/pip install uv
	$(BIN)/uv pip install --python $(BIN)/python --torch-backend $(TORCH_BACKEND) -r requirements.txt
endif
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv/dev.stamp: .venv/run.stamp
	$(BIN)/pip install -r requirements.txt -e ".[dev]"
	touch $@

node_modules/.stamp: package.json .node-version
	$(if $(shell node -p 'parseInt(process.versions.node) >= $(NODE_VERSION) ? "ok" : ""' 2>/dev/null),,\
		$(error The JavaScript checks need Node.js $(NODE_VERSION) or later))
	npm install --no-audit --no-fund
	touch $@
