PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo run test lint bench chaos

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/toolcrib demo

run: install
	$(BIN)/toolcrib up

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PYTHONWARNINGS='ignore:Got an error checking a consistent migration history' $(BIN)/python manage.py makemigrations --check --dry-run

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

chaos: install
	$(BIN)/python -m benchmarks.chaos
