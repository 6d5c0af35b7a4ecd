package weir

import (
	"fmt"
	"strings"

	log "weir/internal/wit/weir_operator_log"
)

// Level is how much a line of the log matters.
type Level uint8

// The levels. Debug is shown only with --verbose.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Logf writes a line to the job's log, where standard output and error go too.
func Logf(level Level, format string, arguments ...any) {
	log.Write(log.Level(level), validText(fmt.Sprintf(format, arguments...)))
}

// validText makes a string that the host takes.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
