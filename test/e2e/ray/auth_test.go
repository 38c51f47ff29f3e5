//go:build e2e

package ray_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

var token = rand.Text()

func TestTokenAndTLS(t *testing.T) {
	t.Parallel()
	env := append(tlsEnv(t), "RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN_PATH="+harness.WriteFile(t, "token", token+"\n"))
	c := startCluster(t, raytest.HeadOptions{Env: env})

	t.Run("the cluster scales, and raylets answer too", func(t *testing.T) {
		c.buys(t, counts{"gpu": 1}, func() {
			c.driver.Tasks(t, "tasks", 2, options{"num_cpus": 0, "num_gpus": 0.6})
			c.AwaitSnapshot(t, "the tasks' devices", theWorker(func(n *apiv1.Node) bool { return slices.Equal(gpus(n), []float64{0.6, 0.6}) }))
			c.driver.Finish(t, "tasks")
		})
		if strings.Contains(c.Output(), token) {
			t.Error("the token is in the log")
		}
	})
	t.Run("with no mode, as where a token is Ray's default, the token is found", func(t *testing.T) {
		unset := *c.head
		unset.Env = append(slices.Clone(unset.Env), "RAY_AUTH_MODE=")
		unset.StartTickscale(t, config, "--dry-run").Snapshot(t)
	})
	for _, tc := range []struct{ name, setting, advice string }{
		{"a wrong token", "RAY_AUTH_TOKEN=wrong", "wants another token"},
		{"no token", "RAY_AUTH_MODE=disabled", "RAY_AUTH_MODE=token"},
		{"a missing file", "RAY_AUTH_TOKEN_PATH=" + t.TempDir() + "/missing", "/missing: no such file"},
		{"no TLS", "RAY_USE_TLS=0", "RAY_USE_TLS"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			wrong := *c.head
			wrong.Env = append(slices.Clone(wrong.Env), tc.setting)
			snapshot := wrong.StartTickscale(t, config).AwaitSnapshot(t, "a warning", warns("ray_unreachable", tc.advice))
			if !snapshot.GetStale() {
				t.Error("the view is not stale")
			}
		})
	}
}

// tlsEnv makes an authority, and the one certificate that all of Ray's processes show.
func tlsEnv(t *testing.T) []string {
	t.Helper()
	must := func(der []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	write := func(kind string, der []byte) string {
		return harness.WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	newKey := func() *ecdsa.PrivateKey {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(nil, err)
		return key
	}
	template := func(serial int64, name string) *x509.Certificate {
		return &x509.Certificate{
			SerialNumber: big.NewInt(serial), Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		}
	}
	authority, leaf, authorityKey, key := template(1, "authority"), template(2, "ray"), newKey(), newKey()
	authority.IsCA, authority.KeyUsage = true, x509.KeyUsageCertSign
	leaf.DNSNames, leaf.IPAddresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1)}
	return []string{
		"RAY_USE_TLS=1",
		"RAY_TLS_CA_CERT=" + write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey))),
		"RAY_TLS_SERVER_CERT=" + write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), authorityKey))),
		"RAY_TLS_SERVER_KEY=" + write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}
