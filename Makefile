PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test quick screenshot

demo: .venv/installed-demo
	$(BIN)/gateformer demo --port $(PORT)

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/$(PYTEST)

quick: .venv/installed-test
	$(BIN)/$(PYTEST) -m "not slow"

screenshot: .venv/installed-test
	$(BIN)/python -m docs.screenshot

.venv/installed-demo: EXTRAS := cpu,train
.venv/installed-test: EXTRAS := cpu,train,loadtest,ray,dev
.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@
