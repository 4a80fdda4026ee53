PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# PyTorch is large, so what needs it gets an environment of its own.
NLP_VENV ?= .venv-nlp
PEER_VENV ?= .venv-peer
ARVIZ_VENV ?= .venv-arviz
NEWER_PYTHON ?= $(or $(lastword $(wildcard $(HOME)/.pyenv/versions/3.12*/bin/python)),3.12)
TORCH := torch==2.13.0

.PHONY: install demo test test-slow test-firefox test-nlp test-install test-lowest test-arviz lint docs bench bench-reading bench-gpu bench-limits calibration lock

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements.lock
	test -x $(BIN)/uv || ($(PYTHON) -m venv $(VENV) && $(BIN)/python -m pip install --quiet uv)
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements.lock -e .
	-$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' $(VENV)/lib irt_safety
	touch $@

demo: install
	$(BIN)/irt-safety demo -o models/demo --overwrite

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m "not slow and not nlp"

# Needs Chromium on PATH.
test-slow: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m "slow and not nlp"

# Needs Firefox on PATH. The locked Playwright sends a command that Firefox ESR lacks, so an older one drives it.
test-firefox: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target build/playwright 'playwright==1.60.*'
	IRT_SAFETY_BROWSER=firefox PYTHONPATH=build/playwright $(BIN)/pytest \
		tests/reports/pages/test_in_browser.py tests/reports/pages/test_reviewing.py

# Downloads small models from Hugging Face.
test-nlp:
	$(MAKE) install VENV=$(NLP_VENV)
	$(NLP_VENV)/bin/python -m pip install --quiet $(TORCH) -e '.[nlp]'
	$(NLP_VENV)/bin/pytest -m nlp tests/studies/nlp

# Installs a built wheel outside the checkout, with the newest libraries, and runs the main job there.
test-install: install
	set -e; scratch=$$(mktemp -d); trap 'rm -rf $$scratch' EXIT; \
	$(BIN)/uv build --quiet --wheel --python $(BIN)/python -o $$scratch; \
	$(BIN)/uv venv --quiet --python $(BIN)/python $$scratch/venv; \
	$(BIN)/uv pip install --quiet --python $$scratch/venv $$scratch/*.whl; \
	cp data/simulated_responses.csv $$scratch; cd $$scratch; \
	venv/bin/irt-safety fit simulated_responses.csv -o run; \
	venv/bin/irt-safety outliers run --top 3; \
	venv/bin/irt-safety report run

# The oldest libraries that pyproject.toml allows, on a few tests that call each of them.
test-lowest: install
	set -e; scratch=$$(mktemp -d); trap 'rm -rf $$scratch' EXIT; \
	$(BIN)/uv venv --quiet --python $(BIN)/python $$scratch; \
	$(BIN)/uv pip install --quiet --python $$scratch --resolution lowest-direct -e .; \
	$(BIN)/uv pip install --quiet --python $$scratch pytest hypothesis openpyxl; \
	OMP_NUM_THREADS=1 $$scratch/bin/pytest -m "not slow" --disable-warnings \
		tests/cli/test_required_options.py tests/cli/test_main_job.py tests/cli/test_efa_command.py \
		tests/data/reading/test_exports.py tests/data/reading/test_formats.py tests/data/harness/test_tool_logs.py \
		tests/run/test_arviz.py tests/studies/test_bias.py

# ArviZ 1.x and the newest JAX need Python 3.12, so the tests that use them run there too. 3.11 has the oldest JAX.
test-arviz: install
	test -d $(ARVIZ_VENV) || $(BIN)/uv venv --quiet --python $(NEWER_PYTHON) $(ARVIZ_VENV)
	$(BIN)/uv pip install --quiet --python $(ARVIZ_VENV) -r requirements.lock -e .
	$(ARVIZ_VENV)/bin/pytest tests/run/test_arviz.py tests/test_public_names.py tests/inference/test_device.py

# Writes build/site. A warning, such as a broken link, fails it.
docs: install
	NO_MKDOCS_2_WARNING=1 PATH="$(abspath $(BIN)):$$PATH" mkdocs build

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(PEER_VENV)/.installed:
	$(PYTHON) -m venv $(PEER_VENV)
	$(PEER_VENV)/bin/python -m pip install --quiet $(TORCH) torch-measure==0.1.0 pandas pyarrow
	touch $@

bench: install $(PEER_VENV)/.installed
	$(BIN)/python benchmarks/speed.py --peer-python $(PEER_VENV)/bin/python

bench-reading: install
	$(BIN)/python benchmarks/reading.py

bench-gpu: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c requirements.lock -e '.[cuda]'
	$(BIN)/python benchmarks/gpu.py

calibration: install
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/calibration.py --methods svi --sizes full --seeds 1 --first-seed 1003

# Fits a table at each stated limit, under a cap on memory.
bench-limits: install
	$(BIN)/python benchmarks/limits.py

# `make lock UPGRADE=--upgrade` also moves what is already locked.
lock:
	$(BIN)/uv pip compile --quiet --universal $(UPGRADE) --python-version 3.11 --no-annotate --no-header \
		pyproject.toml --group dev -o requirements.lock
