package gcs

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func tokenFrom(t *testing.T, e env) *token {
	t.Helper()
	token, err := newToken(e.get)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

// callHead calls a head that takes just this token, or with "" only calls that have none. It returns the tokens sent.
func callHead(t *testing.T, token *token, takes string) (sent []string, err error) {
	t.Helper()
	head := func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
		headers, _ := metadata.FromOutgoingContext(ctx)
		got := strings.TrimPrefix(strings.Join(headers.Get("authorization"), ","), "Bearer ")
		if sent = append(sent, got); got != takes {
			return status.Error(codes.Unauthenticated, "InvalidAuthToken")
		}
		return nil
	}
	err = token.intercept(t.Context(), "/method", nil, nil, nil, head)
	return sent, err
}

func wantSent(t *testing.T, token *token, want ...string) {
	t.Helper()
	if sent, err := callHead(t, token, want[len(want)-1]); err != nil || !slices.Equal(sent, want) {
		t.Errorf("sent the tokens %q (%v), want %q", sent, err, want)
	}
}

func TestTokenIsFoundInRaysOrder(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, ".ray", "auth_token"), "from-home\n")
	e := env{
		"HOME": home, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "from-variable", "RAY_ENABLE_K8S_TOKEN_AUTH": "true",
		"RAY_AUTH_TOKEN_PATH": write(t, filepath.Join(home, "token"), "\ufefffrom-file\r\n"),
	}
	wantSent(t, tokenFrom(t, e), "from-variable")
	delete(e, "RAY_AUTH_TOKEN")
	wantSent(t, tokenFrom(t, e), "from-file")
	delete(e, "RAY_AUTH_TOKEN_PATH")
	for mounted, want := range map[string]string{write(t, filepath.Join(home, "mounted"), "from-pod"): "from-pod", home + "/none": "from-home"} {
		token := tokenFrom(t, e)
		if token.files[0] != "/var/run/secrets/ray.io/serviceaccount/token" {
			t.Fatalf("the files are %v", token.files)
		}
		token.files[0] = mounted
		wantSent(t, token, want)
	}
	delete(e, "RAY_ENABLE_K8S_TOKEN_AUTH")
	wantSent(t, tokenFrom(t, e), "from-home")
}

func TestTokenFileMayComeLateAndBeRotated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "token")
		token := tokenFrom(t, env{"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": path})
		if sent, err := callHead(t, token, "old"); len(sent) > 0 || !strings.Contains(Explain(err), path) {
			t.Errorf("with no file, sent %q and got %v", sent, err)
		}
		write(t, path, "old")
		wantSent(t, token, "old")
		for _, step := range [][2]string{{"", "old"}, {"new", "new"}} {
			write(t, path, step[0])
			time.Sleep(2 * tokenLifetime)
			wantSent(t, token, step[1])
		}
	})
}

func TestWithNoModeTheHeadsIsLearnt(t *testing.T) {
	token := tokenFrom(t, env{"RAY_AUTH_TOKEN": "t"})
	wantSent(t, token, "")
	wantSent(t, token, "", "t")
	wantSent(t, token, "t")
	wantSent(t, token, "t", "") // the head was replaced by one that takes none

	for mode, takes := range map[string]string{"disabled": "t", "token": ""} {
		if sent, err := callHead(t, tokenFrom(t, env{"RAY_AUTH_MODE": mode, "RAY_AUTH_TOKEN": "t"}), takes); err == nil || len(sent) != 1 {
			t.Errorf("the mode %s was not kept to: sent %q", mode, sent)
		}
	}
}
