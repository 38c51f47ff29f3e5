// Package auth is access control: who a caller is, and what it may call.
//
// A server's Guard checks tokens and client certificates against an access file, over gRPC and HTTP alike. A method
// that has no right listed here is refused to everyone. Credentials are the caller's side. Tokens, certificates and the
// access file are read again every few seconds, and the last good copy serves meanwhile. No error or log line quotes a
// token.
package auth
