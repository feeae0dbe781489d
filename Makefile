PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test lint

demo: $(VENV)/installed
	$(BIN)/armnn-run examples/shapes.onnx examples/triangle.png --labels examples/shapes.txt

test: $(VENV)/installed-for-development
	$(BIN)/pytest -q -n auto

lint: $(VENV)/installed-for-development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/typecheck $(BIN)/mypy

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/installed-for-development: $(VENV)/installed
	$(BIN)/pip install -q -e '.[test,lint]'
	touch $@
