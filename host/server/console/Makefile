# The console is served as it is, so there is only linting to do. It borrows the TypeScript SDK's tools.
ROOT := ../../..
BIN := $(abspath $(ROOT))/target/typescript/node_modules/.bin
PRETTIER := "$(BIN)/prettier" --config $(ROOT)/guest-sdk/typescript/package.json

.PHONY: lint format tools

lint: tools
	$(PRETTIER) --check .
	"$(BIN)/tsc" --project tsconfig.json
	"$(BIN)/eslint" --max-warnings 0 .

format: tools
	$(PRETTIER) --log-level warn --write .

tools:
	$(MAKE) -C $(ROOT)/guest-sdk/typescript ../../target/typescript/ready
