// Package rpc is the one place where tickscale's servers and their connections to each other are set up.
//
// A Server has health, reflection, recovery, logs, validation, metrics and traces, and lets a
// call through only if package auth admits its caller. A Conn finds, among several addresses,
// a server that is ready for each call.
package rpc

import "github.com/tickscale/tickscale/internal/dialer"

// MaxMessageSize is the largest message that is sent or received.
const MaxMessageSize = dialer.MaxMessageSize
