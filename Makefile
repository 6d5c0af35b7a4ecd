# Each target sets up whatever it needs; scripts/with-toolchain says how.
WITH := scripts/with-toolchain
WEIR := target/release/weir
VENV := target/venv
GUESTS := $(patsubst %/Cargo.toml,%,$(wildcard samples/*/Cargo.toml samples/*/*/Cargo.toml))
TEST_GUESTS := $(patsubst %/Cargo.toml,%,$(wildcard tests/guests/*/Cargo.toml))

.PHONY: build test-guests demo test lint bench bench-samples bench-state

build:
	$(WITH) cargo build --locked --release
	$(WITH) $(WEIR) build $(GUESTS)

demo: build
	$(WEIR) run samples/balance --parallelism 1

test-guests: build
	$(WITH) $(WEIR) build $(TEST_GUESTS)

test: test-guests $(VENV)/ready
	$(WITH) cargo test --locked
	$(WITH) scripts/with-s3-server $(VENV)/bin/pytest

lint: $(VENV)/ready
	$(WITH) cargo fmt --all --check
	$(WITH) cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy

bench: build
	benches/compare --worst 2 --mean 3

bench-samples: build
	benches/samples.py

bench-state: test-guests
	benches/large_state.py

$(VENV)/ready: tests/requirements.txt
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@
