package weir

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"unsafe"

	"weir/internal/codec"
	"weir/internal/wit/weir_operator_log"
	wit "weir/internal/wit/weir_operator_types"
)

// rowFunction calls one of the operator's functions with a row of some columns.
type rowFunction func(ctx *Context, columns []codec.Column, position uint32) error

type input struct{ process, visit rowFunction }

// All that has been declared. Each slice is in the descriptor's order.
var operator struct {
	descriptor wit.Descriptor
	inputs     []input
	states     []*state
	outputs    []*pendingRows
	mistakes   []error

	onTimer             func(*Context, Timer) error
	onWindow            func(*Context, Window) error
	onRestore, onFinish func(*Context) error
}

// Input declares an input, and the function that handles each of its records. R needs only the fields that it reads.
func Input[R any](name string, process func(*Context, R) error) {
	declareInput(name, false, process, nil)
}

// BroadcastInput declares an input that every task gets whole. Its records have no key. If process asks for keys to be
// visited, visit is called for each of them with the same record; otherwise visit may be nil.
func BroadcastInput[R any](name string, process, visit func(*Context, R) error) {
	declareInput(name, true, process, visit)
}

// OnTimer declares the function that handles each timer that is due.
func OnTimer(handle func(*Context, Timer) error) { declareHook("OnTimer", &operator.onTimer, handle) }

// OnWindow declares the function that handles each complete window. It makes the operator windowed.
func OnWindow(handle func(*Context, Window) error) {
	declareHook("OnWindow", &operator.onWindow, handle)
}

// OnRestore declares a function that runs once in each task after a restore.
func OnRestore(handle func(*Context) error) { declareHook("OnRestore", &operator.onRestore, handle) }

// OnFinish declares a function that runs once in each task when the input has drained.
func OnFinish(handle func(*Context) error) { declareHook("OnFinish", &operator.onFinish, handle) }

func declareInput[R any](name string, isBroadcast bool, process, visit func(*Context, R) error) {
	schema := rowSchema[R]("input `" + name + "`")
	withRow := func(function func(*Context, R) error) rowFunction {
		if function == nil {
			return nil
		}
		return func(ctx *Context, columns []codec.Column, position uint32) error {
			var row R
			schema.ReadRow(columns, position, unsafe.Pointer(&row))
			return function(ctx, row)
		}
	}
	if process == nil {
		declare("input `"+name+"`", errors.New("its function is nil"))
	}
	described := wit.InputDescriptor{Name: name, Fields: describeFields(schema), Broadcast: isBroadcast}
	operator.descriptor.Inputs = append(operator.descriptor.Inputs, described)
	operator.inputs = append(operator.inputs, input{withRow(process), withRow(visit)})
}

func declareHook[F any](name string, hook *F, function F) {
	var mistake error
	if !reflect.ValueOf(*hook).IsNil() {
		mistake = errors.New("it is declared twice")
	}
	declare(name, mistake)
	*hook = function
}

// declare checks that it is still time for a declaration, and notes its mistake, if any, for describe. A panic during
// initialisation would lose its message.
func declare(subject string, mistake error) {
	if isRunning {
		panic(fmt.Errorf("%s must be declared at package level or in init", subject))
	}
	if mistake != nil {
		operator.mistakes = append(operator.mistakes, fmt.Errorf("%s: %w", subject, mistake))
	}
}

func valueSchema[T any](subject string) codec.Schema {
	schema, err := codec.SchemaOf(reflect.TypeFor[T](), reflect.TypeFor[Timestamp]())
	declare(subject, err)
	return schema
}

func rowSchema[R any](subject string) codec.Schema {
	if of := reflect.TypeFor[R](); of.Kind() != reflect.Struct {
		declare(subject, fmt.Errorf("a row must be a struct, not %v", of))
		return codec.Schema{}
	}
	return valueSchema[R](subject)
}

func describeFields(schema codec.Schema) []wit.Field {
	fields := make([]wit.Field, len(schema.Fields))
	for at, field := range schema.Fields {
		fields[at] = wit.Field{Name: field.Name, Type: field.Type, Optional: field.Optional}
	}
	return fields
}

func describe() wit.Descriptor {
	if len(operator.inputs) == 0 {
		operator.mistakes = append(operator.mistakes, errors.New("call weir.Input in init, as main never runs"))
	}
	if mistakes := errors.Join(operator.mistakes...); mistakes != nil {
		weir_operator_log.LastWords(wit.Failure{Message: validText(mistakes.Error())})
		os.Exit(1)
	}
	operator.descriptor.Windowed = operator.onWindow != nil
	return operator.descriptor
}
