PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/.embedded
	$(BIN)/banditd serve --config examples/banditd.yaml $(ARGS)

# Tests start hundreds of services, which should not each compile the source again.
test: .venv/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/.dev
	$(BIN)/python -m loadtests.speed $(ARGS)

# .venv/.EXTRA marks that banditd is installed with that extra.
.venv/.%: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"banditd needs Python 3.11 or later; try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
