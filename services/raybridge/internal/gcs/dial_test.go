package gcs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantToken(t *testing.T, token *token, want string) {
	t.Helper()
	if headers, err := token.GetRequestMetadata(t.Context()); err != nil || headers["authorization"] != "Bearer "+want {
		t.Errorf("the headers are %v (%v), want the token %s", headers, err, want)
	}
}

func TestTokenIsFoundInRaysOrder(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, ".ray", "auth_token"), "from-home\n")
	e := env{"HOME": home, "RAY_AUTH_TOKEN": "from-variable", "RAY_AUTH_TOKEN_PATH": write(t, filepath.Join(home, "token"), "\ufefffrom-file\r\n")}
	for _, step := range [][2]string{{"", "from-variable"}, {"RAY_AUTH_TOKEN", "from-file"}, {"RAY_AUTH_TOKEN_PATH", "from-home"}} {
		delete(e, step[0])
		token, err := tokenOf(e.get)
		if err != nil {
			t.Fatal(err)
		}
		wantToken(t, token, step[1])
	}
}

func TestTokenFileMayBeRotated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "token"), "old")
		token, err := tokenOf(env{"RAY_AUTH_TOKEN_PATH": path}.get)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range [][2]string{{"", "old"}, {"new", "new"}} {
			write(t, path, step[0])
			time.Sleep(2 * tokenLifetime)
			wantToken(t, token, step[1])
		}
	})
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	dir := t.TempDir()
	junk := write(t, filepath.Join(dir, "junk"), "two\nsecret lines")
	for want, e := range map[string]env{
		"set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH": {"RAY_AUTH_MODE": "token", "HOME": dir},
		"one line":          {"RAY_AUTH_MODE": "TOKEN", "RAY_AUTH_TOKEN_PATH": junk},
		"too large":         {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": strings.Repeat("secret", 10_000)},
		"RAY_USE_TLS needs": {"RAY_USE_TLS": "1"},
		"RAY_TLS_SERVER_CERT and RAY_TLS_SERVER_KEY: ": {"RAY_USE_TLS": "true", "RAY_TLS_SERVER_CERT": junk, "RAY_TLS_SERVER_KEY": junk, "RAY_TLS_CA_CERT": junk},
	} {
		if _, err := NewDialer(e.get); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	dialer, err := NewDialer(env{}.get)
	if err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{"auto", "ray://head:10001", "head:port", ":6379"} {
		if _, err := dialer.Dial(address); err == nil || !strings.Contains(err.Error(), "HOST:PORT") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
