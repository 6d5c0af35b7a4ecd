module operator

go 1.26

require weir v0.0.0

require github.com/google/uuid v1.6.0

// `weir build` unpacks the SDK here.
replace weir => ./.weir-build/sdk/guest-sdk/go
