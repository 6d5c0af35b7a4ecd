package weir

import (
	"math"
	"time"
)

// Timestamp is milliseconds since 1970-01-01T00:00:00Z. As a field of an output it is written in RFC 3339.
type Timestamp int64

const (
	// EndOfTime is the final watermark. A timer at this time fires when the input has drained.
	EndOfTime Timestamp = math.MaxInt64
	noTime    Timestamp = math.MinInt64
)

// Add gives a later time or, for a negative duration, an earlier one. It stops at either end of time.
func (t Timestamp) Add(duration time.Duration) Timestamp {
	millis := Timestamp(duration.Milliseconds())
	if millis > 0 {
		return min(t, EndOfTime-millis) + millis
	}
	return max(t, noTime-millis) + millis
}

// Time gives the same moment, in UTC.
func (t Timestamp) Time() time.Time { return time.UnixMilli(int64(t)).UTC() }

// TimeDomain is the clock that a timer follows.
type TimeDomain uint8

const (
	// EventTime goes by the watermark.
	EventTime TimeDomain = iota
	// ProcessingTime goes by the wall clock.
	ProcessingTime
)

// Timer is a timer that is due, with the time that it was set for.
type Timer struct {
	Time   Timestamp
	Domain TimeDomain
}

// Window is the first millisecond of a window, and the first after it. A count window spans all of time.
type Window struct {
	Start, End Timestamp
}
