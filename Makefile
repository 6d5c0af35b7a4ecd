# Each target sets up whatever it needs; scripts/with-toolchain says how.
WITH := scripts/with-toolchain
WEIR := target/release/weir
VENV := target/venv
MAVEN := mvn --batch-mode --quiet --file host/flink/java/pom.xml
export WEIR_TOOLCHAINS ?= $(abspath target/toolchains)

crates = $(patsubst %/Cargo.toml,%,$(wildcard $(addsuffix /Cargo.toml,$1)))
RUST_SAMPLES := $(call crates,samples/* samples/*/* samples/nexmark/*/*)
RUST_TEST_GUESTS := $(call crates,tests/guests/* tests/conformance/rust/*)

# The other languages, each with the program that weir cannot fetch for it.
NEEDS := python:python3 typescript:npm go:go c:python3
LANGUAGES := $(foreach pair,$(NEEDS),$(firstword $(subst :, ,$(pair))))
AT_HAND := $(shell for pair in $(NEEDS); do command -v $${pair#*:} >/dev/null && echo $${pair%:*}; done)

.PHONY: weir build test-guests demo test test-kafka lint bench bench-samples bench-state bench-accounting bench-languages bench-serve bench-kafka
.PHONY: browser dist flink test-flink bench-flink bench-nexmark bench-corners bench-targets bench-micro

weir:
	$(WITH) cargo build --locked --release
	$(WITH) $(WEIR) build $(RUST_SAMPLES)

build: weir $(AT_HAND:%=target/built/samples/%)
	@$(foreach language,$(filter-out $(AT_HAND),$(LANGUAGES)),echo "samples/$(language) lacks its toolchain";)

dist: weir
	$(WITH) scripts/pack-dist $(WEIR) target/dist

flink: weir
	scripts/gather-native target/release/libweir_flink.so target/flink/native
	$(MAVEN) package

demo: weir
	$(WEIR) run samples/balance --parallelism 1

test-guests: weir $(foreach folder,samples tests/conformance,$(LANGUAGES:%=target/built/$(folder)/%))
	$(WITH) $(WEIR) build $(RUST_TEST_GUESTS)

browser:
	scripts/install-chromium

test: browser test-guests $(VENV)/ready
	$(WITH) cargo test --locked
	for language in $(LANGUAGES); do $(MAKE) -C guest-sdk/$$language test || exit; done
	$(WITH) scripts/with-s3-server $(VENV)/bin/pytest --numprocesses 2 --dist loadfile

test-kafka: weir $(VENV)/ready
	$(VENV)/bin/pytest tests/test_kafka*.py

test-flink: flink test-guests $(VENV)/ready
	$(WITH) $(VENV)/bin/pytest tests/cluster

lint: weir $(VENV)/ready target/built/samples/go target/built/tests/conformance/go
	$(WITH) cargo fmt --all --check
	$(WITH) cargo clippy --locked --release --workspace --all-targets -- --deny warnings
	RUSTDOCFLAGS="--deny warnings" $(WITH) cargo doc --locked --release --no-deps --lib
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(MAVEN) spotless:check compile
	for language in $(LANGUAGES); do $(MAKE) -C guest-sdk/$$language lint || exit; done
	$(MAKE) -C host/server/console lint

bench: weir
	benches/compare --events 30000000 --backends heap --worst 3 --mean 5
	benches/compare --events 30000000 --backends rocksdb --worst 5 --mean 10

# A small cache makes small files, and on a disk, syncing them would be most of what is measured.
bench-micro:
	TMPDIR=/dev/shm $(WITH) cargo bench --locked --bench micro -- '$(ONLY)'

# The heap's runs are so short that a change in the machine's speed can fall on one side alone.
bench-nexmark: weir
	benches/nexmark.py --backends rocksdb --worst 3
	benches/nexmark.py --backends heap --worst 3 --repeats 3

bench-flink: flink
	benches/in_flink.py

bench-samples: weir
	benches/samples.py

bench-corners: test-guests
	benches/corners.py

bench-targets: weir
	benches/targets.py

bench-state: test-guests
	benches/large_state.py

bench-accounting: weir
	benches/accounting.py

bench-languages: build
	$(WITH) benches/languages.py

bench-kafka: weir
	benches/kafka_compare.py --most 0.5

bench-serve: test-guests
	benches/serve.py

$(VENV)/ready: tests/requirements.txt
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

# The operators in one language's folder. These compilers keep no cache of their own, so make looks for changes.
sources = $(shell find wit host/build $1 guest-sdk/$(notdir $1) \( -name '.*' -o -name __pycache__ -o -name '*.wasm' \) \
	-prune -o -type f -print)
.SECONDEXPANSION:
target/built/%: $$(call sources,$$*) | weir
	$(WEIR) build $(sort $(dir $(wildcard $*/*/main.*)))
	mkdir -p $(@D) && touch $@
