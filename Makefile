# Each target first creates .venv, with the versions in constraints.txt, if it is missing or stale.
PYTHON ?= $(shell for p in python3 python3.13 python3.12; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
READY := .venv/.ready

STUDIES := textbook small-data coverage prior-sensitivity broken-assumptions few-labels \
	no-gold-standard
ifdef BAYESCMP_TEST_DATA
STUDIES += text uci against-logistic structure
endif

.PHONY: demo test lint package bench reports $(STUDIES)

# The schools part where rows are few, and where none has a label.
demo: $(READY)
	$(BIN)/bayescmp compare wine --set train_size=12 --out results/demo
	$(BIN)/bayescmp run experiments/no-gold-standard.toml --out results/no-gold-standard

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
	@echo "Skipped four studies that need BAYESCMP_TEST_DATA (see reports/README.md)."
endif

# Everything stays in results/, so a study resumes. reports/ gets the page and its pictures alone.
$(STUDIES): $(READY)
	$(BIN)/bayescmp run experiments/$@.toml --out results/$@
	rm -rf reports/$@
	mkdir -p reports/$@/figures
	sed -E 's/ ?\(\[(CSV|PDF|LaTeX)\]\([^)]*\)(, \[LaTeX\]\([^)]*\))?\)//g' results/$@/report.md \
		> reports/$@/report.md
	cp results/$@/figures/*.svg reports/$@/figures

$(READY): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Python 3.12 or later is needed: make PYTHON=/path/to/it"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
