package cli

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/render"
)

const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
)

// badInput marks an error for exit status 2. It keeps nil as nil.
func badInput(err error) error { return app.BadInput(err) }

func badInputf(format string, args ...any) error { return badInput(fmt.Errorf(format, args...)) }

// exitStatus also counts a request that the server found invalid, or that names something it lacks, as bad input.
func exitStatus(err error) int {
	code := status.Code(err)
	if app.IsBadInput(err) || code == codes.InvalidArgument || code == codes.NotFound {
		return exitBadInput
	}
	return exitFailed
}

// errorText drops gRPC's framing from a message, and adds what to try.
func errorText(err error) string {
	var failure interface {
		error
		GRPCStatus() *status.Status
	}
	if !errors.As(err, &failure) {
		return err.Error()
	}
	s := failure.GRPCStatus()
	text := strings.Replace(err.Error(), failure.Error(), s.Message(), 1)
	switch s.Code() {
	case codes.Unavailable:
		if strings.Contains(text, "HTTP/1.1") {
			return text + "\nAn HTTP server answers there; --address is the server's --listen, not its --http."
		}
		return text + "\nIs tickscale running at --address, and do both sides agree on TLS?"
	case codes.Unimplemented:
		return text + "\nAnother of tickscale's services answers this; add its address to --address."
	case codes.Unauthenticated:
		return text + "\nGive a token with --token-file or TICKSCALE_TOKEN, or a certificate with --tls-cert."
	default:
		return text
	}
}

// printable keeps the lines of a message, but no escape sequence that a server or a file put in it.
func printable(message string) string {
	lines := strings.Split(strings.TrimRight(message, "\n"), "\n")
	for i, line := range lines {
		lines[i] = render.Clean(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n")
}
