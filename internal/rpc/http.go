package rpc

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ServeWeb serves HTTP until ctx ends, and then returns nil. /healthz and /readyz are open to
// anyone. All other paths go to handler, for callers with the right to read.
func (s *Server) ServeWeb(ctx context.Context, listener net.Listener, handler http.Handler) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", probe(func() bool { return true }))
	mux.HandleFunc("GET /readyz", probe(s.readiness.all.Load))
	mux.Handle("/", s.guard.web(handler))
	server := &http.Server{
		Handler:           mux,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: handshakeTimeout,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    maxHeaderSize,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	if s.guard.tls != nil {
		listener = tls.NewListener(listener, s.guard.tls)
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // its error is the listener's, which is closed by now
	}
	<-failed
	return nil
}

func probe(ok func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func (g *guard) web(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Where loopback is the only guard, a web site could read us by pointing its own name at 127.0.0.1.
		if !g.checksCallers() && !g.Insecure && !isOwnHost(r.Host) {
			http.Error(w, "without credentials or --insecure, this server answers only to localhost or an IP address", http.StatusForbidden)
			return
		}
		switch refusal := status.Convert(g.admit(caller{r.Header.Get("Authorization"), r.TLS}, Read)); refusal.Code() {
		case codes.OK:
			next.ServeHTTP(w, r)
		case codes.Unauthenticated:
			w.Header().Set("WWW-Authenticate", `Basic realm="tickscale"`)
			http.Error(w, refusal.Message(), http.StatusUnauthorized)
		default:
			http.Error(w, refusal.Message(), http.StatusForbidden)
		}
	})
}

func isOwnHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")) != nil
}
