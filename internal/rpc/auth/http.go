package auth

import (
	"net"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Web lets an HTTP request through only if its caller has the right to read.
func (g *Guard) Web(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Where loopback is the only guard, a web site could read us by pointing its own name at 127.0.0.1.
		if !g.ChecksCallers() && !g.Insecure && !isOwnHost(r.Host) {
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
