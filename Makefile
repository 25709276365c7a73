PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo run test test-production test-stack test-docs test-limits test-clients test-api test-install lint bench chaos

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
	$(BIN)/pytest --numprocesses 3

test-production: test-stack test-docs test-limits test-clients test-api test-install

test-stack: install
	$(BIN)/pytest $(patsubst %,tests/production/test_%.py,up demo backups machines chaos)

test-docs: install
	$(BIN)/pytest tests/production/test_manual.py

test-limits: install
	$(BIN)/pytest tests/production/limits

test-clients test-api test-install: test-%: install
	$(BIN)/pytest tests/production/test_$*.py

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
