//go:build e2e

// Package guards tests, on the real binary, who may call and what bad or greedy callers can do.
package guards

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/internal/rpc/rpctest"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/otlptest"
)

const (
	scriptSecret = "SECRET-in-a-launch-script"
	nodeSecret   = "SECRET-in-node-config"
	rayToken     = "SECRET-token-of-ray"
	cloudKey     = "SECRET-key-of-the-cloud"
)

const remoteConfig = `
cluster_name: guarded
provider: {type: remote, address: %q}
setup_commands: ["login --password ` + scriptSecret + `"]
available_node_types:
  cpu: {resources: {CPU: 16}, max_workers: 5, node_config: {api_key: ` + nodeSecret + `}}
`

func dial(t *testing.T, address string, credentials auth.Credentials) *rpc.Conn {
	conn, err := rpc.Dial(address, credentials)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func contentOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(data))
}

// TestSecuredScaleUp puts mutual TLS and tokens on every connection, the provider's too.
func TestSecuredScaleUp(t *testing.T) {
	tokens, dataDir, receiver := t.TempDir(), t.TempDir(), otlptest.Start(t)
	harness.Run(t, harness.Tickscale(t, "tokens", tokens))
	token := func(role string) string { return filepath.Join(tokens, role+".token") }
	authority := rpctest.NewAuthority(t)
	cert, key := authority.Issue(t, "tickscale.test")
	client := []string{"TICKSCALE_TLS_CA=" + authority.File, "TICKSCALE_TLS_CERT=" + cert, "TICKSCALE_TLS_KEY=" + key}
	server := slices.Concat(client, receiver.OverGRPC, []string{"TICKSCALE_LOG_LEVEL=debug", "TICKSCALE_ACCESS_FILE=" + tokens + "/access",
		"TICKSCALE_SERVER_CERT=" + cert, "TICKSCALE_SERVER_KEY=" + key, "TICKSCALE_CLIENT_CA=" + authority.File})

	providerAddress := harness.FreeAddress(t)
	up := harness.Serve(t, "up", server, "up", "--data-dir", dataDir,
		"--config", harness.WriteFile(t, "cluster.yaml", fmt.Sprintf(remoteConfig, providerAddress)),
		"--provider-tls-ca", authority.File, "--provider-tls-cert", cert, "--provider-tls-key", key, "--provider-token-file", token("internal"))
	simulator := harness.Serve(t, "simulator", append(server, "TICKSCALE_TOKEN="+contentOf(t, token("report"))),
		"serve", "simulator", "--listen", providerAddress, "--address", up.GRPC,
		"--scenario", harness.WriteFile(t, "scenario.yaml", "boot_time: 100ms\nwork: [{at: 0s, name: job, resources: {CPU: 16}, count: 2}]"))
	conn := dial(t, up.GRPC, auth.Credentials{CAFile: authority.File, CertFile: cert, KeyFile: key, TokenFile: token("read")})
	harness.AwaitSnapshot(t, conn, "two nodes", harness.RunningNodes(2))

	as := func(role string, args ...string) harness.Result {
		env := append([]string{"TICKSCALE_ADDRESS=" + up.GRPC}, client...)
		if role != "" {
			env = append(env, "TICKSCALE_TOKEN_FILE="+token(role))
		}
		return harness.Try(t, harness.Command(env, harness.Binary(t), args...))
	}
	for _, tc := range []struct{ role, command, refusal string }{
		{"", "health", ""}, {"", "status", `the right "read"`}, {"read", "status", ""},
		{"read", "pause", `the right "operate"`}, {"report", "pause", `the right "operate"`}, {"internal", "pause", `the right "operate"`},
		{"operate", "resume", ""}, {"operate", "backup " + t.TempDir() + "/backup", `the right "internal"`},
	} {
		result := as(tc.role, strings.Fields(tc.command)...)
		if (result.Status == 0) != (tc.refusal == "") || !strings.Contains(result.Stderr, tc.refusal) {
			t.Errorf("%s as %q: %+v, want the refusal %q", tc.command, tc.role, result, tc.refusal)
		}
	}
	if result := harness.Try(t, harness.Tickscale(t, "status", "--address", up.GRPC, "--tls-ca", authority.File, "--token-file", token("read"))); result.Status != 1 {
		t.Errorf("a token without a certificate: %+v", result)
	}
	browser := tlsClient(t, authority.File, cert, key)
	if _, err := harness.Get(browser, "https://"+up.HTTP+"/metrics"); err == nil || !strings.HasPrefix(err.Error(), "401") {
		t.Errorf("metrics without a token: %v", err)
	}

	shown := everythingShown(t, up, receiver, browser, "https://reader:"+contentOf(t, token("read"))+"@"+up.HTTP,
		func(args ...string) harness.Result { return as("read", args...) })
	shown["the simulator's log"], shown["the ledger"] = simulator.Output(), folderContent(t, dataDir)
	secrets := []string{scriptSecret, nodeSecret, strings.Split(contentOf(t, key), "\n")[1]}
	for _, role := range auth.Roles() {
		secrets = append(secrets, contentOf(t, token(role.Name)))
	}
	checkNoSecrets(t, shown, secrets...)
}

func tlsClient(t *testing.T, authority, cert, key string) *http.Client {
	pair, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		t.Fatal(err)
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	config.RootCAs.AppendCertsFromPEM([]byte(contentOf(t, authority)))
	return &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{TLSClientConfig: config}}
}

func TestSIGTERMEndsWatchesAndExitsWithZero(t *testing.T) {
	server, conn := startStateManager(t)
	watch, err := apiv1.NewStateServiceClient(conn).Watch(t.Context(), &apiv1.WatchRequest{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err = watch.Recv(); err != nil {
		t.Fatal(err)
	}
	if status := server.Stop(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	for err == nil {
		_, err = watch.Recv()
	}
	if !strings.Contains(err.Error(), "the server is stopping") {
		t.Errorf("the watch ended with %v", err)
	}
}
