# Every target makes the virtual environment that it needs. `make` alone lists them.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
EVALRUNNER = $(BIN)/evalrunner
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check
# An install compiles the source too. Python does not do it by itself where PYTHONDONTWRITEBYTECODE is set.
COMPILE = $(BIN)/python -m compileall -q runner
TARGETS = $(addprefix --target ,$(TARGET))

.PHONY: help eval compare load nightly serve test lint bench lock

help: ## List these targets. ARGS="..." passes more flags to any of them
	@awk -F':.*## ' '/^[a-z]+:.*## / {printf "  make %-8s %s\n", $$1, $$2}' Makefile

eval: $(VENV)/.product ## Run the suites on the demo, or on TARGET=staging
	@$(EVALRUNNER) run --format summary $(TARGETS) $(ARGS)

compare: $(VENV)/.product ## Compare the demo's two configurations
	@$(EVALRUNNER) run --target demo --target demo-buggy --no-fail-on-regression > /dev/null
	@$(EVALRUNNER) compare latest:demo latest:demo-buggy $(ARGS)

load: $(VENV)/.product ## Measure accuracy and latency at rising rates, on the demo or on TARGET
	@$(EVALRUNNER) load --target $(or $(TARGET),demo) --kind regression --rate 50,100,200,800 --duration 2s $(ARGS)

nightly: $(VENV)/.product ## Run every suite on every configured target, and compare with the night before
	@$(EVALRUNNER) nightly --format summary $(TARGETS) $(ARGS)

serve: $(VENV)/.product ## Serve the dashboard
	@$(EVALRUNNER) serve $(ARGS)

test: $(VENV)/.dev ## Run the tests
	$(COMPILE)
	$(BIN)/pytest --numprocesses auto $(ARGS)

lint: $(VENV)/.dev ## Check style, types and the layering of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev ## Measure speed and memory against their targets; ARGS names some of them
	$(COMPILE)
	$(BIN)/python -m tests.bench $(ARGS)

lock: ## Pin today's versions of all dependencies in constraints.txt
	rm -rf .venv-lock && $(PYTHON) -m venv .venv-lock
	.venv-lock/bin/pip install --quiet --editable '.[dev]'
	.venv-lock/bin/pip freeze --exclude-editable > constraints.txt
	rm -rf .venv-lock

$(VENV)/.product: pyproject.toml constraints.txt
	@echo "Installing evalrunner into $(VENV)" >&2
	@$(PYTHON) -m venv $(VENV)
	@$(INSTALL) --constraint constraints.txt --editable . >&2
	@touch $@

$(VENV)/.dev: $(VENV)/.product
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@touch $@
