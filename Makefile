PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

.PHONY: core demo chat train finetune test interpreted clusters packaging lint docs fuzz soak sweep bench

demo: $(VENV)/has-demo core
	$(BIN)/python examples/photo.py $(IMAGE)

chat: $(VENV)/has-chat core
	$(BIN)/python examples/chat.py $(ARGS)

train: $(VENV)/has-train core
	$(BIN)/python examples/train.py $(ARGS)

finetune: $(VENV)/has-chat core
	$(BIN)/python examples/finetune.py $(if $(TEXT),"$$TEXT") $(ARGS)

test: $(VENV)/has-test core
	$(PYTEST)

# The same tests, with the core run from its source, as it is where there is no C compiler.
interpreted: $(VENV)/has-test
	RUSHLIGHT_COMPILED=0 $(PYTEST)

# Compiles what has changed in the core, beside its source. With no C compiler it does nothing.
core: $(VENV)/has-build
	@$(BIN)/python setup.py --quiet build_ext --inplace

# Dask and Spark, with real workers on loopback. Spark needs Java 17 or later.
clusters: $(VENV)/has-test $(VENV)/has-spark core
	$(BIN)/pytest -q tests/clusters

# Installs into new environments: the wheel, a git URL, the lowest versions, the newest Python.
packaging: $(VENV)/has-test
	$(BIN)/pytest -q -rs -n 2 tests/packaging

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/has-docs
	$(BIN)/python tools/build_manual.py

fuzz: $(VENV)/has-fuzz
	$(BIN)/python tools/fuzz_files.py

soak: $(VENV)/has-test core
	PYTHONPATH=tests $(BIN)/python -m soak

sweep: $(VENV)/has-test core
	$(BIN)/python tests/opinfo/driver.py --all
	$(BIN)/python tests/opinfo/driver.py --all --kernels
	$(BIN)/python tests/opinfo/driver.py --all --warm
	$(BIN)/python tests/opinfo/ways.py
	for way in "" --warm --kernels "--device routed"; do \
		$(BIN)/python tests/opinfo/gradients.py --all $$way || exit 1; done
	$(BIN)/python tests/opinfo/transforms.py --all

bench: $(VENV)/has-bench core
	$(BIN)/python benchmarks/run.py --save

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the package with one of its extras.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	RUSHLIGHT_COMPILED=0 $(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q src
	@touch $@
