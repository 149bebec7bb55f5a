PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-slow test-all lint install

demo: $(INSTALLED)
	PATH="$(CURDIR)/$(BIN):$$PATH" evenhand run study=demo
	@echo "From this folder: $(BIN)/evenhand ui"

test: $(INSTALLED)
	$(BIN)/pytest -n 2 -m 'not slow'

# Test by test, since a few files hold most of the time.
test-slow: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m 'slow and not longest'

test-all: $(INSTALLED)
	$(BIN)/pytest -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
