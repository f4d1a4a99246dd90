PYTHON ?= python3
BIN := .venv/bin
export VIRTUAL_ENV := $(CURDIR)/.venv

.PHONY: run test lint bench build

# Train on the bundled corpus. ARGS go to the command: make run ARGS="--data phoenix14t"
run: build
	$(BIN)/python -m gigr.train $(ARGS)

test: EXTRAS = serve,test
test: build
	cargo test --locked
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

lint: EXTRAS = lint,serve,test
lint: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

bench: EXTRAS = peers,serve,test
bench: build
	$(BIN)/pytest --benchmark

build: $(BIN)/maturin
	$(BIN)/maturin develop $(if $(EXTRAS),--extras $(EXTRAS))

$(BIN)/maturin:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 or later is required: make PYTHON=python3.14" or 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "maturin>=1.17,<2"
