package gcs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/textfile"
)

const (
	maxTokenBytes = 16 << 10
	tokenLifetime = 10 * time.Second
	// serviceAccountToken is where KubeRay mounts the token under `enableK8sTokenAuth`.
	serviceAccountToken = "/var/run/secrets/ray.io/serviceaccount/token"
)

var errNoToken = errors.New("it needs a token, and none was found. Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH")

// token is Ray's bearer token. One from a file is read again now and then, so that it can come late or be rotated.
type token struct {
	// files are where Ray looks, in its order. There are none if the token came in a variable.
	files []string
	// Without RAY_AUTH_MODE the mode is the head's default, which depends on its version. A head in either mode
	// refuses the other, so the mode is learnt from a refusal.
	learn   bool
	sending atomic.Bool

	mu     sync.Mutex
	value  string
	err    error // of the last read
	readAt time.Time
}

// newToken fails only on what cannot change while the process runs.
func newToken(getenv func(string) string) (*token, error) {
	mode := strings.ToLower(getenv("RAY_AUTH_MODE"))
	t := &token{learn: mode == ""}
	t.sending.Store(mode == "token")
	switch variable, path := getenv("RAY_AUTH_TOKEN"), getenv("RAY_AUTH_TOKEN_PATH"); {
	case variable != "":
		if t.value, t.err = parseToken([]byte(variable)); t.err != nil && t.sending.Load() {
			return nil, fmt.Errorf("RAY_AUTH_TOKEN: %w", t.err)
		}
	case path != "":
		t.files = []string{path}
	default:
		if isOn(getenv("RAY_ENABLE_K8S_TOKEN_AUTH")) {
			t.files = []string{serviceAccountToken}
		}
		t.files = append(t.files, filepath.Join(getenv("HOME"), ".ray", "auth_token"))
	}
	return t, nil
}

func isOn(value string) bool { return value == "1" || strings.EqualFold(value, "true") }

// intercept may repeat any call, since one that Ray refused for its token had no effect.
func (t *token) intercept(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	call := func(withToken bool) error {
		if !withToken {
			return invoke(ctx, method, request, reply, conn, options...)
		}
		value, err := t.current()
		if err != nil {
			return err
		}
		return invoke(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+value), method, request, reply, conn, options...)
	}
	sending := t.sending.Load()
	err := call(sending)
	if t.learn && status.Code(err) == codes.Unauthenticated && !Replaced(err) {
		if err = call(!sending); err == nil {
			t.sending.Store(!sending)
		}
	}
	return err
}

// current keeps the last good token while its file cannot be read. Ray says if it no longer holds.
func (t *token) current() (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.files) > 0 && (t.value == "" || time.Since(t.readAt) > tokenLifetime) {
		var value string
		if value, t.err = firstToken(t.files); t.err == nil {
			t.value = value
		}
		t.readAt = time.Now()
	}
	if t.value == "" {
		return "", fmt.Errorf("%w (%w)", errNoToken, t.err)
	}
	return t.value, nil
}

// firstToken returns the first file's error if no file has a token.
func firstToken(files []string) (string, error) {
	value, err := readToken(files[0])
	if err != nil && len(files) > 1 {
		if later, laterErr := firstToken(files[1:]); laterErr == nil {
			return later, nil
		}
	}
	return value, err
}

func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
	if err != nil {
		return "", err
	}
	value, err := parseToken(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func parseToken(data []byte) (string, error) {
	if len(data) > maxTokenBytes {
		return "", errors.New("too large for a token")
	}
	text := strings.TrimSpace(string(textfile.Decode(data)))
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("a token must be one line of printable ASCII")
	}
	return text, nil
}
