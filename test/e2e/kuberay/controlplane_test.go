//go:build e2e

// Package kuberay_test runs tickscale against real etcd, kube-apiserver, the KubeRay operator and Ray.
// There is no kubelet and no scheduler: the test plays both.
package kuberay_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

const (
	apiHost, apiPort = "127.0.0.1", "6443"
	apiURL           = "https://" + apiHost + ":" + apiPort
	adminToken       = "test-admin"
)

func TestKubeRay(t *testing.T) {
	plane := startControlPlane(t)
	t.Run("manifests", func(t *testing.T) { checkManifests(t, plane.namespace(t, "manifests")) })
	t.Run("sidecar", func(t *testing.T) { checkSidecar(t, plane.namespace(t, "sidecar")) })
	t.Run("deployments", func(t *testing.T) { checkDeployments(t, plane.namespace(t, "deployments")) })
	t.Run("rayjob", func(t *testing.T) { checkRayJob(t, plane.namespace(t, "rayjob")) })
	t.Run("rayservice", func(t *testing.T) { checkRayService(t, plane.namespace(t, "rayservice")) })
	t.Run("warnings", func(t *testing.T) { checkWarningsAreTrue(t, plane) })
	t.Run("token", func(t *testing.T) { checkKubernetesToken(t, plane.namespace(t, "token")) })
	t.Run("conformance", func(t *testing.T) { checkConformance(t, plane) })
}

type controlPlane struct {
	caFile, kubeconfig string
	operator           *harness.Process
}

func startControlPlane(t *testing.T) *controlPlane {
	dir := t.TempDir()
	etcd := "http://" + harness.FreeAddress(t)
	harness.Start(t, "etcd", harness.Command(nil, harness.Tool(t, "kubernetes", "etcd"), "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+harness.FreeAddress(t)))

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyFile := harness.WriteFile(t, "key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	server := harness.Start(t, "kube-apiserver", harness.Command(nil, harness.Tool(t, "kubernetes", "kube-apiserver"),
		"--etcd-servers", etcd, "--cert-dir", dir, "--secure-port", apiPort, "--bind-address", apiHost, "--advertise-address", apiHost,
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24", "--authorization-mode", "RBAC",
		"--token-auth-file", harness.WriteFile(t, "tokens.csv", adminToken+`,admin,1,"system:masters"`+"\n"),
		"--service-account-issuer", "https://test.invalid", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--disable-admission-plugins", "ServiceAccount"))

	c := &controlPlane{caFile: filepath.Join(dir, "apiserver.crt")}
	c.kubeconfig = c.kubeconfigFor(t, adminToken)
	admin := namespace{c, "default"}
	server.AwaitPort(apiHost + ":" + apiPort)
	insist := func(what string, args ...string) {
		server.Await(what, func() error {
			if r := harness.Try(t, admin.command(t, args...)); r.Status != 0 {
				return errors.New(r.Stderr)
			}
			return nil
		})
	}
	insist("the API server to be ready", "get", "--raw", "/readyz")
	admin.kubectl(t, "create", "--validate=false", "-o=name", "-f", harness.Root(t, ".tools", "kuberay", "crds"))
	insist("the CRDs to be served", "wait", "--for=condition=Established", "crd", "--all") // it fails on one with no status yet
	env := []string{"KUBECONFIG=" + c.kubeconfig, "ENABLE_PROBES_INJECTION=false"}         // a probe cannot name the port 0
	// There is no DNS, so the operator finds a head's dashboard through a proxy that takes every name for this host.
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.Out.URL.Host = net.JoinHostPort(apiHost, r.In.URL.Port()) },
		ErrorLog: log.New(io.Discard, "", 0), Transport: &http.Transport{},
	})
	t.Cleanup(proxy.Close)
	env = append(env, "HTTP_PROXY="+proxy.URL, "http_proxy="+proxy.URL, "NO_PROXY=", "no_proxy=")
	c.operator = harness.Start(t, "the operator", harness.Command(env, harness.Tool(t, "kuberay", "ray-operator"),
		"--enable-leader-election=false", "--metrics-addr", harness.FreeAddress(t), "--health-probe-bind-address", harness.FreeAddress(t)))
	return c
}

func (c *controlPlane) kubeconfigFor(t *testing.T, token string) string {
	return harness.WriteFile(t, "kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, apiURL, c.caFile, token))
}

func (c *controlPlane) restFor(token string) *rest.Config {
	return &rest.Config{Host: apiURL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAFile: c.caFile}, QPS: -1}
}

// namespace keeps one test's objects apart, since nothing here collects garbage.
type namespace struct {
	*controlPlane
	name string
}

func (c *controlPlane) namespace(t *testing.T, name string) namespace {
	n := namespace{c, name}
	n.kubectl(t, "create", "namespace", name)
	return n
}

func (n namespace) command(t *testing.T, args ...string) *exec.Cmd {
	env := []string{"KUBECONFIG=" + n.kubeconfig, "KUBECACHEDIR=" + filepath.Join(filepath.Dir(n.kubeconfig), "cache")}
	return harness.Command(env, harness.Tool(t, "kubernetes", "kubectl"), append([]string{"--namespace", n.name}, args...)...)
}

func (n namespace) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return harness.Run(t, n.command(t, args...))
}

func (n namespace) get(t *testing.T, object any, args ...string) {
	t.Helper()
	must(t, json.Unmarshal([]byte(n.kubectl(t, append([]string{"get", "-o=json"}, args...)...)), object))
}

func (n namespace) token(t *testing.T, serviceAccount string) string {
	return strings.TrimSpace(n.kubectl(t, "create", "token", serviceAccount))
}

// createCluster makes the test's RayCluster with a patch of deploy/kubernetes in it from the start.
func (n namespace) createCluster(t *testing.T, patch string) {
	patched := n.kubectl(t, "patch", "--local", "-o=yaml", "--type=merge", "-f", "testdata/raycluster.yaml", "--patch-file", deployFile(t, patch))
	n.kubectl(t, "apply", "-f", harness.WriteFile(t, "raycluster.yaml", patched))
}

func deployFile(t *testing.T, name string) string {
	return harness.Root(t, "deploy", "kubernetes", name)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	harness.Eventually(t, raytest.Patience, what, check)
}
