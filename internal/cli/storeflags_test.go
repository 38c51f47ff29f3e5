package cli

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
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
		cmd, dir := &cobra.Command{}, t.TempDir()
		store := addStoreFlags(cmd)
		if err := cmd.ParseFlags(strings.Fields(flags)); err != nil {
			t.Fatal(err)
		}
		_, _, err := store.open(dir, slog.Default())
		if err == nil || exitStatus(err) != exitBadInput || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s left %v", flags, left)
		}
	}
}
