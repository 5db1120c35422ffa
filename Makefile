PYTHON ?= python3
VENV ?= .venv
ARGS ?=

.PHONY: run serve test lint

run: $(VENV)/installed
	$(VENV)/bin/python run_aes.py --recipe frozen --prompt 1 --predict_file data/sample_unscored.csv $(ARGS)

serve: $(VENV)/installed
	$(VENV)/bin/python run_aes.py --serve runs $(ARGS)

test: $(VENV)/installed
	$(VENV)/bin/python -m pytest -q -n 2 --dist worksteal

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

$(VENV)/installed: requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "Python 3.11 to 3.14 is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet -r requirements-dev.txt
	touch $@
