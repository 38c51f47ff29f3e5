package clock

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Stamp converts a time, of which the zero value means absent.
func Stamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// TimeOr converts a timestamp that may be absent.
func TimeOr(t *timestamppb.Timestamp, absent time.Time) time.Time {
	if t == nil {
		return absent
	}
	return t.AsTime()
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Format writes a time for a message.
func Format(t time.Time) string { return t.UTC().Format(time.RFC3339) }
