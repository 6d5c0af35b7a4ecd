// Package export_weir_operator_handler is where the generated exports look for their functions. Package weir imports
// the exports, so it fills these in. The bindings are generated into the folders beside this one, in each project.
package export_weir_operator_handler

import (
	"weir/internal/abi/types"
	wit "weir/internal/wit/weir_operator_types"
)

// Outcome is what an export that handles rows returns.
type Outcome = types.Result[types.Unit, wit.Failure]

// The functions of the WIT's handler interface.
var (
	Describe  func() wit.Descriptor
	Process   func(input uint32, records wit.Table, slots []byte) Outcome
	OnTimers  func(domain wit.TimeDomain, rows uint32) Outcome
	OnWindows func(rows uint32) Outcome
	Merge     func(state uint32, target, source []byte) types.Result[[]byte, wit.Failure]
	Check     func(state uint32, value []byte) Outcome
	OnKeys    func(input uint32, cause wit.Table, rows uint32) Outcome
	OnRestore func() Outcome
	OnFinish  func() Outcome
)
