PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

.PHONY: core demo chat train finetune test interpreted tiny-libraries libraries clusters packaging lint docs fuzz soak sweep bench
.PHONY: faults sanitize portability portability-short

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

# The tests that lean on the core, with it run from its source, as it is where there is no compiler.
OF_THE_CORE := autograd engine faults files func interop ops optim quantized soak \
	opinfo/test_opinfo.py test_docstrings.py
interpreted: $(VENV)/has-test
	RUSHLIGHT_COMPILED=0 $(PYTEST) $(ARGS) $(addprefix tests/,$(OF_THE_CORE))

# Compiles what has changed in the core, beside its source. With no C compiler it does nothing.
core: $(VENV)/has-build
	@$(BIN)/python setup.py --quiet build_ext --inplace

# Other libraries' programs, under PyTorch and under Rushlight: on tiny models, or on published ones too.
tiny-libraries: $(VENV)/libraries core
	$(PYTEST) tests/libraries -k test_tiny

libraries: $(VENV)/libraries core
	$(PYTEST) tests/libraries

# They have a folder of their own, since the other tests must not find them.
$(VENV)/libraries: tests/libraries/requirements.txt | $(VENV)/has-test
	rm -rf $@
	$(BIN)/python -m pip install --quiet --no-deps --no-compile --target $@ --requirement $<

# Dask and Spark, with real workers on loopback. Spark needs Java 17 or later.
clusters: $(VENV)/has-test $(VENV)/has-spark core
	$(BIN)/pytest -q tests/clusters

# Installs into new environments: the wheel, a git URL, the lowest versions, the newest Python.
# Each builds the core, which is several times as quick unoptimised.
packaging: $(VENV)/has-test
	CFLAGS=-O0 $(BIN)/pytest -q -rs -n 2 tests/packaging

# AArch64 under QEMU, Windows under Wine, and each x86 vector width. They need micromamba.
portability: $(VENV)/has-test
	$(BIN)/python tools/test_on_platforms.py

portability-short: $(VENV)/has-test
	$(BIN)/python tools/test_on_platforms.py --short

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The latest release's examples, on this code. It needs that commit, which a shallow clone lacks.
.PHONY: released-manual
released-manual: $(VENV)/has-test core
	$(BIN)/python tools/run_released_manual.py $(ARGS)

docs: $(VENV)/has-docs
	$(BIN)/python tools/build_manual.py

fuzz: $(VENV)/has-fuzz
	$(BIN)/python tools/fuzz_files.py

soak: $(VENV)/has-test core
	PYTHONPATH=tests $(BIN)/python -m soak

# Interrupts, kills, deep graphs and reference counts at full length, in both forms of the core.
faults: $(VENV)/has-test core
	$(PYTEST) tests/faults --long
	RUSHLIGHT_COMPILED=0 $(PYTEST) tests/faults --long

# A tenth of the core's tests under AddressSanitizer. ARGS="--share 1" runs them all.
sanitize: $(VENV)/has-test core
	$(BIN)/python tools/test_with_sanitizer.py $(ARGS)

sweep: $(VENV)/has-test core
	$(PYTEST) --long -m sampled
	$(BIN)/python tests/opinfo/driver.py --all
	$(BIN)/python tests/opinfo/driver.py --all --kernels
	$(BIN)/python tests/opinfo/driver.py --all --warm
	$(BIN)/python tests/opinfo/ways.py
	for way in "" --warm --kernels "--device routed"; do for script in gradients transforms; do \
		$(BIN)/python tests/opinfo/$$script.py --all $$way || exit 1; done; done

bench: $(VENV)/has-bench $(VENV)/libraries core
	$(BIN)/python benchmarks/run.py --save

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the package with one of its extras.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	RUSHLIGHT_COMPILED=0 $(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q src
	@touch $@
