# The bindings exist only in a project, so the SDK is vetted as `weir build` unpacks it in each operator. `make lint` in
# the repository's root builds those outside this folder.
WEIR := ../../target/release/weir
OPERATORS := $(dir $(wildcard tests/*/go.mod ../../samples/go/*/go.mod ../../tests/conformance/go/*/go.mod))
PACKAGES := weir weir/internal/abi/... weir/internal/codec weir/internal/wit/export_weir_operator_handler

.PHONY: lint test

lint:
	! gofmt -d *.go internal $(addsuffix *.go,$(OPERATORS)) 2>&1 | grep ''
	$(WEIR) build $(filter tests/%,$(OPERATORS))
	for operator in $(OPERATORS); do GOOS=wasip1 GOARCH=wasm go vet -C $$operator . $(PACKAGES) || exit; done
	go vet ./internal/codec

test:
	go test -count=1 ./internal/codec
