package cli

import (
	"os"
	"strings"
	"testing"
)

func TestBadStoreFlagsLeaveNothingBehind(t *testing.T) {
	for flags, want := range map[string]string{
		"--etcd host":                                     "is not HOST:PORT",
		"--etcd a:1,":                                     "is not HOST:PORT",
		"--etcd https://user:SECRET@a:1":                  "takes no user",
		"--etcd https://a:1,http://b:1":                   "would not use TLS",
		"--etcd a:1 --etcd-lease 1s":                      "at least 2s",
		"--etcd a:1 --etcd-user me":                       "go together",
		"--etcd a:1 --etcd-cert storeflags.go":            "go together",
		"--etcd a:1 --etcd-ca storeflags.go":              "holds no PEM certificate",
		"--etcd a:1 --etcd-user a --etcd-password-file x": "no such file",
		"--etcd-prefix /other":                            "need --etcd",
	} {
		dir := t.TempDir()
		status, _, stderr := commandLine(t, dir, "serve state-manager --listen 127.0.0.1:0 --data-dir DIR "+flags)
		if status != exitBadInput || !strings.Contains(stderr, want) || strings.Contains(stderr, "SECRET") {
			t.Errorf("%s: status %d, %q; want %q", flags, status, stderr, want)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s left %v", flags, left)
		}
	}
}
