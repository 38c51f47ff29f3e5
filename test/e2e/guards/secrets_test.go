//go:build e2e

package guards

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tickscale/tickscale/internal/rpc/auth"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/otlptest"
)

const awsConfig = `
cluster_name: guarded
provider:
  type: aws
  region: us-east-1
  head_ip: 127.0.0.1
  aws_credentials: {aws_access_key_id: ` + cloudKey + `-id, aws_secret_access_key: ` + cloudKey + `, aws_session_token: ` + cloudKey + `-session}
head_node_type: head
setup_commands: ["login --password ` + scriptSecret + `"]
available_node_types:
  head: {resources: {CPU: 2}, node_config: {InstanceType: m5.large, ImageId: ami-1}}
  cpu:
    resources: {CPU: 16}
    price_per_hour: 1
    min_workers: 1
    node_config: {InstanceType: m5.4xlarge, ImageId: ami-1, KeyName: ` + nodeSecret + `}
`

// TestFailuresShowNoSecret covers the paths of errors: a cloud that refuses a launch, a Ray that is down, a config that breaks.
func TestFailuresShowNoSecret(t *testing.T) {
	var launched atomic.Bool
	ec2 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if action := r.FormValue("Action"); action != "RunInstances" {
			fmt.Fprintf(w, "<%sResponse></%[1]sResponse>", action)
			return
		}
		launched.Store(r.FormValue("UserData") != "" && r.FormValue("KeyName") == nodeSecret && strings.Contains(r.Header.Get("Authorization"), cloudKey))
		http.Error(w, "<Response><Errors><Error><Code>UnauthorizedOperation</Code><Message>no</Message></Error></Errors></Response>", http.StatusForbidden)
	}))
	defer ec2.Close()
	receiver, dataDir, config := otlptest.Start(t), t.TempDir(), harness.WriteFile(t, "cluster.yaml", awsConfig)
	env := append([]string{"TICKSCALE_LOG_LEVEL=debug", "RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN=" + rayToken, "AWS_ENDPOINT_URL=" + ec2.URL,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull}, receiver.OverHTTP...)
	up := harness.Serve(t, "up", env, "up", "--config", config, "--data-dir", dataDir)
	conn := dial(t, up.GRPC, auth.Credentials{})
	report(t, conn, 1)
	up.AwaitOutput("UnauthorizedOperation")
	if !launched.Load() {
		t.Fatal("the launch did not carry the secrets, so the test would prove nothing")
	}

	bridge := harness.Serve(t, "ray-bridge", env, "serve", "ray-bridge", "--address", up.GRPC, "--ray", harness.FreeAddress(t))
	bridge.AwaitOutput("ray_unreachable")
	broken := strings.Replace(awsConfig, `["login --password `+scriptSecret+`"]`, "{login: "+scriptSecret+"}", 1)
	if err := os.WriteFile(config, []byte(broken), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.AwaitSnapshot(t, conn, "the config's rejection", func(s *apiv1.Snapshot) error {
		if !slices.ContainsFunc(s.GetWarnings(), func(w *apiv1.Warning) bool { return w.GetCode() == "config_rejected" }) {
			return fmt.Errorf("warnings: %v", s.GetWarnings())
		}
		return nil
	})

	shown := everythingShown(t, up, receiver, http.DefaultClient, "http://"+up.HTTP, func(args ...string) harness.Result {
		return harness.Try(t, harness.Tickscale(t, append(args, "--address", up.GRPC)...))
	})
	shown["the bridge's log"], shown["the ledger"] = bridge.Output(), folderContent(t, dataDir)
	checkNoSecrets(t, shown, scriptSecret, nodeSecret, cloudKey, rayToken)
}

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
