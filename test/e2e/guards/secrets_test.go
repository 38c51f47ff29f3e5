//go:build e2e

package guards

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/otlptest"
)

// everythingShown gathers what a reader, a log collector and a trace collector get to see of a cluster that has launched.
func everythingShown(
	t *testing.T, up harness.Server, receiver *otlptest.Receiver, browser *http.Client, site string, run func(...string) harness.Result,
) map[string]string {
	shown := map[string]string{}
	up.Await("the launch's span", func() error {
		if !slices.ContainsFunc(receiver.Spans(), func(s otlptest.Span) bool { return s.Name == "launch" }) {
			return errors.New("none yet")
		}
		return nil
	})
	for _, command := range []string{"snapshot", "status", "status --output json", "explain", "explain --output json"} {
		result := run(strings.Fields(command)...)
		if result.Status != 0 {
			t.Errorf("%s: %+v", command, result)
		}
		shown[command] = result.Stdout + result.Stderr
	}
	for _, path := range []string{"/", "/metrics", "/page/state"} {
		up.Await(path, func() (err error) {
			shown[path], err = harness.Get(browser, site+path)
			return err
		})
	}
	for _, span := range receiver.Spans() {
		shown["the traces"] += span.Text
	}
	shown["the log"] = up.Output()
	return shown
}

func folderContent(t *testing.T, dir string) (content string) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content += contentOf(t, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func checkNoSecrets(t *testing.T, shown map[string]string, secrets ...string) {
	for place, text := range shown {
		if text == "" {
			t.Errorf("%s is empty, which proves nothing", place)
		}
		for _, secret := range secrets {
			for _, form := range formsOf(secret) {
				if strings.Contains(text, form) {
					t.Errorf("%s shows %q as %q", place, secret, form)
				}
			}
		}
	}
}

// formsOf returns a secret as it is, and as it would stand at any offset in a Base64 text such as EC2's user data.
func formsOf(secret string) []string {
	forms := []string{secret}
	for offset := range 3 {
		whole := (len(secret) - offset) / 3 * 3
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret[offset:offset+whole])))
	}
	return forms
}
