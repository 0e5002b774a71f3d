PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-encoders test-oldest lint clean

demo: .venv/installed
	$(BIN)/python examples/make_tickets.py demo
	$(BIN)/labelsieve audit demo/tickets.csv --text text -o demo/suspects.csv --report demo/audit.html
	@printf '\nThe tags most likely to be wrong:\n'
	@head -n 6 demo/suspects.csv
	@echo
	$(BIN)/labelsieve train demo/tickets.csv --text text -o demo/tagger.lsv
	$(BIN)/labelsieve predict demo/tagger.lsv demo/new-tickets.csv
	@printf '\nOpen demo/audit.html to see the audit and check tags.\n'

test: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4

test-encoders: .venv/installed-test .venv/installed-encoders
	$(BIN)/pytest -m encoders

# The same tests on the oldest release of each dependency that pyproject.toml allows.
test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/pip install --quiet -e ".[test]" $$($(PYTHON) .ci/oldest.py)
	.venv-oldest/bin/pytest -n auto --maxprocesses 4

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf .venv .venv-oldest demo

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e ".[$*]"
	@touch $@
