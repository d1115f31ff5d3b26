PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
KAFKA ?= 4.4.0 3.6.1

.PHONY: demo test test-slow test-kernels test-kafka test-kafka-quick test-deploy lint chaos bench soak reproduce image-test lock clean

demo: $(VENV)/.base  ## Watch the service learn; pass flags or a file as ARGS="--preset papers"
	$(BIN)/streamml demo $(ARGS)

test: $(VENV)/.dev  ## The test suite
	$(BIN)/pytest -n auto --dist loadfile $(ARGS)

test-slow: $(VENV)/.dev  ## The fault tests and simulations that take minutes
	$(BIN)/pytest -m slow $(ARGS)

test-kernels: $(VENV)/.dev  ## The kernels as plain Python, and compiled with bounds checks
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest tests/kernels/test_every_stage.py $(ARGS)
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/kernels/test_every_stage.py $(ARGS)

test-deploy: $(VENV)/.dev  ## The files for Kubernetes, Prometheus and Grafana, against the real programs
	$(BIN)/pytest -m slow tests/service/deploy $(ARGS)

test-kafka: $(VENV)/.dev  ## Every test that uses a broker, on each version of Apache Kafka; needs Java 17 and Maven
	for version in $(KAFKA); do $(BIN)/pytest tests/service -m 'kafka or broker' --kafka $$version $(ARGS) || exit; done

test-kafka-quick: $(VENV)/.dev  ## The quick tests that only Apache Kafka can run, and a few on the oldest version
	$(BIN)/pytest tests/service -m 'kafka and not slow' --kafka $(firstword $(KAFKA))
	$(BIN)/pytest tests/service/kafka/test_topics.py tests/service/kafka/test_inputs.py --kafka $(lastword $(KAFKA))

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

chaos: $(VENV)/.dev  ## 300 random faults on each Kafka client, on three brokers; needs Java 17 and Maven
	$(BIN)/python -m tests.service.chaos $(ARGS)

bench: $(VENV)/.bench  ## Side by side with Vowpal Wabbit and river; needs STREAMML_DATA
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/.bench  ## Ten million documents with ever-new words
	$(BIN)/python -m benchmarks soak $(ARGS)

reproduce: $(VENV)/.bench  ## The two papers' tables; needs STREAMML_DATA
	$(BIN)/python -m benchmarks.reproduce

image-test: $(VENV)/.dev  ## Build the image and send documents through it; needs root, buildah and debootstrap
	$(BIN)/pytest docker/test_image.py

lock:  ## Pin the newest versions of every dependency
	rm -rf build/lock && $(PYTHON) -m venv build/lock
	build/lock/bin/pip install --quiet --editable '.[dev,bench]'
	build/lock/bin/pip freeze --exclude-editable > constraints.txt
	rm -rf build/lock

clean:
	rm -rf $(VENV) build dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("streamml needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

EXTRAS.dev := [dev]
EXTRAS.bench := [bench]
$(VENV)/.base $(VENV)/.dev $(VENV)/.bench: $(VENV)/%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS$*)'
	@touch $@
