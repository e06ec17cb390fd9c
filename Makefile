# The tests need the version in .python-version. The demo also runs on 3.15.
TESTED_PYTHON := python$(shell cat .python-version)
PYTHON ?= $(shell $(TESTED_PYTHON) -V > /dev/null 2>&1 && echo $(TESTED_PYTHON) || echo python3.15)
BIN := .venv/bin
# The tests compile only what they import, and their many processes need that kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest bench

demo: .venv/installed
	$(BIN)/ovda demo

test: .venv/installed-dev
	$(MAKE) --jobs 2 lint pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

pytest: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

# make bench IMAGES=folder/of/class/folders takes about an hour on two cores.
BENCH := $(BIN)/python -m benchmarks
bench: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BENCH).cold_run $(IMAGES)
	$(BENCH).descriptions
	$(BENCH).encoding $(IMAGES)
	$(BENCH).encoding $(IMAGES) --images 1000 --phone
	$(BENCH).encoding $(IMAGES) --images 500 --peers bf16 --model RN50
	$(BENCH).encoding $(IMAGES) --images 500 --peers bf16 --model ViT-B-16
	$(BENCH).encoding $(IMAGES) --images 1000 --peers bf16 --model facebook/dinov2-small
	$(BENCH).small_jobs $(IMAGES)
	$(BENCH).text $(IMAGES)
	$(BENCH).upl_training $(IMAGES) --epochs 4
	$(BENCH).upl_training $(IMAGES) --epochs 1 --classes 100 --images 2
	$(BENCH).pest_step $(IMAGES)
	$(BENCH).scale $(IMAGES)
	$(BENCH).learners $(IMAGES)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed
