# Both targets follow `make build` in the repository's root.
TARGET := $(abspath ../../target)
WORK := $(TARGET)/c-sdk
export WEIR_TOOLCHAINS ?= $(TARGET)/toolchains
FORMAT_VERSION := 23.1.3
FORMAT := $(TARGET)/clang-format-$(FORMAT_VERSION)/bin/clang-format

# The compiler that `weir build` fetches.
ZIG_VERSION := $(shell sed -n 's/^const ZIG_VERSION.*"\(.*\)";/\1/p' ../../host/build/src/languages/c.rs)
ZIG := $(WEIR_TOOLCHAINS)/ziglang-$(ZIG_VERSION)
CC := ZIG_GLOBAL_CACHE_DIR=$(ZIG)/cache $(ZIG)/bin/python -m ziglang cc
CFLAGS := -std=gnu23 -Wall -Wextra -Wpedantic -Werror -Iinclude
BINDINGS := $(WORK)/project/.weir-build/sdk/guest-sdk/c/bindings
SOURCES := $(wildcard include/*.h include/*/*.h src/* tests/*.c tests/probe/*.h)
OPERATORS := $(wildcard tests/probe/*.c ../../samples/c/*/*.c ../../tests/conformance/c/*/*.c)

.PHONY: lint test project

lint: project $(FORMAT)
	$(FORMAT) --style=file:.clang-format --dry-run --Werror $(SOURCES) $(OPERATORS)
	for file in src/*.c $(OPERATORS); do \
	    $(CC) $(CFLAGS) -target wasm32-wasi -isystem $(BINDINGS) -c $$file -o $(WORK)/lint.o || exit; \
	done
	$(CC) $(CFLAGS) -c tests/vectors.c -o $(WORK)/lint.o

test: project
	$(CC) $(CFLAGS) -fsanitize=undefined tests/vectors.c src/codec.c src/memory.c src/text.c -o $(WORK)/vectors
	$(WORK)/vectors

# Building a new project generates the bindings and fetches the compiler.
project:
	rm -rf $(WORK)/project
	$(TARGET)/release/weir new $(WORK)/project --lang c
	$(TARGET)/release/weir build $(WORK)/project

$(FORMAT):
	python3 -m venv --clear $(dir $(@D))
	$(@D)/pip install --quiet --disable-pip-version-check clang-format==$(FORMAT_VERSION)
