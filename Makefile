PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export CHECKPOINT_DISABLE := 1

.PHONY: lab test test-fast lint browser registry report bench histories fuzz demo stories builtin

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.tested: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@

lab: $(VENV)/.installed
	exec $(BIN)/kdrift-nb lab

test test-fast: export KUBECONFIG := /dev/null
# The tests start Python hundreds of times, which must not compile the package each time.
unexport PYTHONDONTWRITEBYTECODE

# Each process runs whole files, on a control plane of its own. One more than there are cores fills the waits for it.
PARALLEL ?= --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) < 8 ? $$(getconf _NPROCESSORS_ONLN) + 1 : 8)) --dist loadfile --no-loadscope-reorder

test: lint test-fast browser registry
	$(BIN)/pytest $(PARALLEL) --ignore=tests/unit
	$(BIN)/pytest --nbval --nbval-current-env notebooks/reports/report.ipynb
	$(BIN)/pytest --nbval-lax --nbval-current-env notebooks/*.ipynb

# No server and no browser. .coveragerc lists the files in which every branch must be reached. Measuring that doubles
# a test's time, so it is done only for the tests of those files.
MEASURED := $(addprefix tests/unit/test_,classify.py stories.py redactor.py)
test-fast: $(VENV)/.tested
	$(BIN)/coverage run -m pytest $(MEASURED)
	$(BIN)/coverage report
	$(BIN)/pytest $(PARALLEL) tests/unit $(addprefix --ignore=,$(MEASURED))

lint: $(VENV)/.tested
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

# Chromium from PATH; else Debian's, where we may install it; else Playwright's own.
browser: $(VENV)/.tested
	command -v chromium || command -v chromium-browser || command -v google-chrome || \
	  { [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release && \
	    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium; } || \
	  $(BIN)/playwright install chromium

# An OCI registry: docker-registry from PATH, or else Debian's, unpacked into the environment.
registry: $(VENV)/.tested
	command -v docker-registry || test -x $(BIN)/docker-registry || \
	  { apt-get update -qq || true; cd $(VENV) && apt-get download -qq docker-registry && \
	    dpkg-deb --fsys-tarfile docker-registry_*.deb | tar -x --strip-components=2 ./usr/bin/docker-registry && \
	    rm docker-registry_*.deb; }

report: $(VENV)/.installed
	$(BIN)/python -m scripts.sandbox_report report.html

bench: browser
	$(BIN)/python -m benchmarks.audit 1000 10000 --deployed server-side
	$(BIN)/python -m benchmarks.audit 1000 --deployed client-side
	$(BIN)/python -m benchmarks.latency
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.explorer
	$(BIN)/python -m benchmarks.inventory
	$(BIN)/python -m benchmarks.gitops
	$(BIN)/python -m benchmarks.preview

histories: $(VENV)/.tested
	$(BIN)/python -m scripts.score_histories
	$(BIN)/python -m scripts.score_histories 300 --cascades
	$(BIN)/python -m scripts.score_histories 200 --releases

fuzz: $(VENV)/.tested
	for target in paths documents snapshots; do $(BIN)/python -m scripts.fuzz $$target 600 || exit; done

demo: $(VENV)/.tested
	$(BIN)/python -m scripts.record_terraform
	$(BIN)/python -m scripts.record_demo

stories: $(VENV)/.tested
	$(BIN)/python -m scripts.record_stories

builtin: $(VENV)/.installed
	$(BIN)/python -m scripts.record_builtin
