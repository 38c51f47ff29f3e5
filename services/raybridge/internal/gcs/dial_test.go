package gcs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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

func TestBadSettingsNameTheirCause(t *testing.T) {
	dir := t.TempDir()
	junk := write(t, filepath.Join(dir, "junk"), "two\nsecret lines")
	for want, e := range map[string]env{
		"one line":          {"RAY_AUTH_MODE": "TOKEN", "RAY_AUTH_TOKEN": "two\nsecret lines"},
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
