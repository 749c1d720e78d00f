# Every target does its own set-up: a virtual environment in .venv and, where it needs them, Debian packages.
PYTHON ?= python3
BIN := .venv/bin
PACKAGES := e2fsprogs mount prometheus prometheus-alertmanager prometheus-node-exporter victoria-metrics haproxy nginx stress-ng chromium \
	prometheus-process-exporter systemd dbus-daemon openssl git curl

COMPATIBILITY_DIR ?= build/compatibility
KUBERNETES_DIR ?= build/kubernetes
PYTHON_oldest := 3.11
PYTHON_newest := 3.15
MAIN_JOB := tests/acceptance/test_main_job.py tests/test_http_client.py tests/agent/test_textfiles.py

.PHONY: help run demo test compatibility lint format generate bench agent-bundle deb check-debs check-chart \
	packages clean
.NOTPARALLEL:

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 21

run: .venv/has-monitord ## monitor this machine, at http://127.0.0.1:9733 (flags in ARGS)
	$(BIN)/monitord server --local --state-dir state $(or $(ARGS),--interval 5s)

demo: .venv/has-monitord ## show a simulated fleet with faults
	$(BIN)/monitord demo $(ARGS)

test: lint packages ## lint, types, import rules, doctests and tests (pytest's flags in ARGS)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --doctest-modules monitord benchmarks/measure.py tests $(ARGS)

compatibility: compatibility-oldest compatibility-newest ## run the main job on the oldest and newest versions; needs micromamba

# The oldest Python gets each library's lowest declared version, and the newest its latest.
compatibility-%: $(COMPATIBILITY_DIR)/%/bin/pip packages
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)",.*/\1/p' pyproject.toml | sed '$(if $(filter oldest,$*),s/>=/==/)' \
		> $(COMPATIBILITY_DIR)/$*.txt
	$< install --quiet --disable-pip-version-check --upgrade --requirement $(COMPATIBILITY_DIR)/$*.txt \
		hypothesis pytest pytest-timeout
	CI=true PYTHONPATH=$(CURDIR) $(<D)/python -m pytest $(MAIN_JOB) $(ARGS)

.PRECIOUS: $(COMPATIBILITY_DIR)/%/bin/pip
$(COMPATIBILITY_DIR)/%/bin/pip:
	micromamba create --quiet --yes --prefix $(abspath $(@D)/..) --override-channels --channel conda-forge \
		python=$(PYTHON_$*) pip

lint: .venv/has-dev ## lint, format, types and import rules only
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/has-dev ## format the code
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

generate: .venv/has-monitord ## rewrite the rules, dashboard, runbook and the manual's reference tables
	$(BIN)/python -m tools.generate

bench: .venv/has-dev .venv/has-bench packages ## run the benchmarks into docs/benchmarks.md (names or --quick in ARGS)
	$(BIN)/python -m benchmarks $(ARGS)

agent-bundle: .venv/has-build ## build the agent's offline archive in dist/ (flags in BUNDLE_FLAGS)
	$(BIN)/python -m tools.agent_bundle $(BUNDLE_FLAGS)

deb: .venv/has-build ## build Debian packages of the agent and the server in dist/ (flags in DEB_FLAGS)
	$(BIN)/python -m tools.deb $(DEB_FLAGS)

check-debs: ## install, upgrade and purge dist/*.deb in the throw-away Debian at ROOT, which `BOOT ROOT COMMAND` boots
	$(if $(and $(ROOT),$(BOOT)),,$(error set ROOT and BOOT; see docs/install.md))
	rm -rf $(ROOT)/root/debs
	install -D -t $(ROOT)/root/debs dist/*.deb tests/packaging/check_debs.sh
	$(BOOT) $(ROOT) 'sh /root/debs/check_debs.sh /root/debs'

check-chart: .venv/has-dev packages $(KUBERNETES_DIR)/bin/helm ## try the Helm chart on a Kubernetes API server; needs micromamba
	CI=true PATH="$(abspath $(KUBERNETES_DIR))/bin:$$PATH" $(BIN)/pytest tests/packaging/check_chart.py $(ARGS)

$(KUBERNETES_DIR)/bin/helm:
	micromamba create --quiet --yes --prefix $(abspath $(KUBERNETES_DIR)) --override-channels --channel conda-forge \
		kubernetes-helm kubernetes-server kubernetes-client etcd

packages:
	sh tools/install-packages.sh $(PACKAGES)

clean: ## remove the environment and what was built, but not state/
	rm -rf .venv build dist

$(BIN)/pip:
	@command -v $(PYTHON) >/dev/null && $(PYTHON) -c 'import ensurepip' 2>/dev/null \
		|| sh tools/install-packages.sh python3 python3-venv
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/has-monitord: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable .
	@touch $@

.venv/has-dev .venv/has-bench .venv/has-build: .venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/has-monitord
