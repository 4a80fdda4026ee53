PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test test-slow lint lock

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements.lock
	test -x $(BIN)/uv || ($(PYTHON) -m venv $(VENV) && $(BIN)/python -m pip install --quiet uv)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.lock -e .
	touch $@

demo: install
	$(BIN)/irt-safety demo -o models/demo --overwrite

test: install
	$(BIN)/pytest -m "not slow and not nlp"

test-slow: install
	$(BIN)/pytest -m "slow and not nlp"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make lock UPGRADE=--upgrade` also moves what is already locked.
lock:
	$(BIN)/uv pip compile --quiet --universal $(UPGRADE) --python-version 3.11 --no-annotate --no-header \
		pyproject.toml --group dev -o requirements.lock
