# Both targets follow `make build` in the repository's root.
ROOT := ../..
TARGET := $(abspath $(ROOT)/target)
WORK := $(TARGET)/python-sdk
BIN := $(WORK)/venv/bin
export PYTHONDONTWRITEBYTECODE := 1

# The version that `weir build` fetches.
COMPONENTIZE_PY := $(shell sed -n 's/^const COMPONENTIZE_PY_VERSION.*"\(.*\)";/\1/p' $(ROOT)/host/build/src/languages/python.rs)
OPERATORS := $(wildcard $(ROOT)/samples/python/*/main.py $(ROOT)/tests/conformance/python/*/main.py)
SOURCES := . $(ROOT)/samples/python $(ROOT)/tests/conformance/python
MYPY := MYPYPATH=.:$(WORK)/bindings "$(BIN)/mypy" --config-file= --strict --cache-dir="$(WORK)/mypy"

.PHONY: lint test

lint: $(WORK)/bindings/ready
	"$(BIN)/ruff" format --check $(SOURCES)
	"$(BIN)/ruff" check $(SOURCES)
	$(MYPY) --follow-imports=silent weir tests/*.py
	for operator in $(OPERATORS); do $(MYPY) $$operator || exit; done

test: $(WORK)/venv/ready
	"$(BIN)/python" -m pytest -c /dev/null --rootdir=. -q -p no:cacheprovider tests

$(WORK)/bindings/ready: $(WORK)/venv/ready $(ROOT)/wit/operator.wit
	rm -rf "$(@D)"
	"$(BIN)/componentize-py" --quiet --wit-path $(ROOT)/wit bindings "$(@D)"
	touch "$@"

$(WORK)/venv/ready: $(ROOT)/tests/requirements.txt $(ROOT)/host/build/src/languages/python.rs
	python3 -m venv --clear "$(@D)"
	"$(BIN)/pip" install --quiet --disable-pip-version-check --requirement $< componentize-py==$(COMPONENTIZE_PY)
	touch "$@"
