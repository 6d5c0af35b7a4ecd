ROOT := ../..
TOOLS := $(ROOT)/target/typescript
BIN := $(abspath $(TOOLS))/node_modules/.bin
SOURCES := guest-sdk/typescript samples/typescript tests/conformance/typescript

.PHONY: lint format test

lint: $(TOOLS)/ready
	cd $(ROOT) && "$(BIN)/prettier" --config guest-sdk/typescript/package.json --check $(SOURCES)
	"$(BIN)/tsc" --project tsconfig.json
	"$(BIN)/tsc" --project tsconfig.node.json
	cd $(ROOT) && "$(BIN)/eslint" --config guest-sdk/typescript/eslint.config.js --max-warnings 0 $(SOURCES)

format: $(TOOLS)/ready
	cd $(ROOT) && "$(BIN)/prettier" --config guest-sdk/typescript/package.json --log-level warn --write $(SOURCES)

test: $(TOOLS)/ready
	rm -rf $(TOOLS)/tests
	"$(BIN)/esbuild" tests/*.test.ts --bundle --platform=node --inject:tests/base64.ts --sourcemap \
		--log-level=warning --outdir=$(TOOLS)/tests --out-extension:.js=.cjs
	node --enable-source-maps --test $(TOOLS)/tests/*.cjs

$(TOOLS)/ready: package.json package-lock.json
	mkdir -p $(TOOLS)
	cp $^ $(TOOLS)
	cd $(TOOLS) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@
