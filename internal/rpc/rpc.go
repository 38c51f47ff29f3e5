// Package rpc is the one place where tickscale's servers and connections are set up.
//
// A Server has health, reflection, recovery, logs, validation, metrics and traces, and lets a
// call through only if its caller has the right that the method needs. A Conn finds, among
// several addresses, a server that is ready for each call.
package rpc

import "time"

// MaxMessageSize is the largest message that is sent or received.
const MaxMessageSize = 256 << 20

// A frozen or cut-off peer is given up after the sum of these.
const (
	pingAfter   = 10 * time.Second
	pingTimeout = 5 * time.Second
)
