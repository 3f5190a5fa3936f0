# Each target first creates .venv, with the versions in constraints.txt, if it is missing or stale.
PYTHON ?= $(shell for p in python3 python3.13 python3.12; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
READY := .venv/.ready

STUDIES := textbook small-data coverage prior-sensitivity broken-assumptions
ifdef BAYESCMP_TEST_DATA
STUDIES += text uci
endif

.PHONY: demo test lint package bench reports $(STUDIES)

demo: $(READY)
	$(BIN)/bayescmp compare penguins --out results/demo

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the sdist, the wheel from that, and tries the wheel in a new environment.
package: $(READY)
	rm -rf dist
	$(BIN)/python -m build
	.ci/try-install $(PYTHON) $(CURDIR)/dist/*.whl

bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY)

reports: $(STUDIES)
ifndef BAYESCMP_TEST_DATA
	@echo "Skipped two studies, text and uci: they need BAYESCMP_TEST_DATA (see reports/README.md)."
endif

# The cells stay in results/, so a study resumes. reports/ gets what renders on a code host.
$(STUDIES): $(READY)
	$(BIN)/bayescmp run experiments/$@.toml --out results/$@
	rm -rf reports/$@
	mkdir -p reports/$@
	cd results/$@ && cp -R report.md summary.csv manifest.json figures tables ../../reports/$@

$(READY): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Python 3.12 or later is needed: make PYTHON=/path/to/it"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
