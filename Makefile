# docs/start.md explains these.
PYTHON ?= python3
PORT ?= 8000
DEVICE ?= cpu
TORCH ?= $(shell cat constraints.txt)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install
INSTALL := $(PIP)
# Tests often wait for a server or a browser, so three workers are quicker than two on two cores.
PYTEST := pytest --numprocesses 3 --dist loadfile
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
EVERYTHING := cpu,train,loadtest,ray,dev

.PHONY: demo test quick floors screenshot widget environment

demo: $(VENV)/installed-demo
	$(BIN)/gateformer demo --port $(PORT) --device $(DEVICE)

# mypy has one thread, so it runs beside the tests.
test: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy & types=$$!; $(BIN)/$(PYTEST); tests=$$?; wait $$types && exit $$tests

quick: $(VENV)/installed-test
	$(BIN)/$(PYTEST) -m "not slow"

# From nothing each time, since an installed version that satisfies its floor would stay. torch is
# TORCH and not its floor, and the extra `gpu` is left out, as it would overwrite `cpu`.
floors:
	rm -rf .venv-floors
	$(MAKE) environment VENV=.venv-floors
	.venv-floors/bin/pip install --quiet uv
	.venv-floors/bin/uv pip install --python .venv-floors --resolution lowest-direct \
		'$(TORCH)' --editable '.[$(EVERYTHING)]'
	.venv-floors/bin/$(PYTEST)

screenshot: $(VENV)/installed-test
	$(BIN)/python -m docs.screenshot

widget: $(VENV)/installed-test
	$(BIN)/python -m service.widget.pack

$(VENV)/installed-demo: EXTRAS := cpu,train
$(VENV)/installed-test: EXTRAS := $(EVERYTHING)
$(VENV)/installed-%: pyproject.toml constraints.txt
	@$(MAKE) --no-print-directory environment
	$(INSTALL) '$(TORCH)' --editable '.[$(EXTRAS)]'
	touch $@

# A virtual environment that holds torch. One that is too old, or was left half made, is replaced.
environment:
	@$(BIN)/python $(NEW_ENOUGH) 2>/dev/null || { \
		$(PYTHON) $(NEW_ENOUGH) || { \
			echo "error: GateFormer needs Python 3.11 or later, and $(PYTHON) is not;" \
				"name another, as in: make demo PYTHON=python3.12" >&2; exit 1; }; \
		$(PYTHON) -m venv --clear $(VENV) || { rm -rf $(VENV); exit 1; }; }
	@$(BIN)/python -c 'import pip' 2>/dev/null || $(BIN)/python -m ensurepip --default-pip
ifeq ($(shell uname -s) $(DEVICE),Linux cpu)
	@$(PIP) --no-deps --no-index '$(TORCH)' >/dev/null 2>&1 \
		|| $(PIP) --no-deps --retries 1 --index-url $(TORCH_INDEX) '$(TORCH)' \
		|| echo "warning: $(TORCH_INDEX) gave no CPU build of torch; taking the usual one," \
			"which comes with about 3 GB of CUDA libraries" >&2
endif
	@$(PIP) --no-deps '$(TORCH)' || { \
		echo "error: pip found no $(TORCH) for this Python and system;" \
			"see docs/start.md#where-torch-has-no-wheel" >&2; exit 1; }
