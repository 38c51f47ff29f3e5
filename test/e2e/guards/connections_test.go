//go:build e2e

package guards

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/rpc/auth"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
)

func TestIdleConnectionsLeaveFilesForTheConfig(t *testing.T) {
	const config = "max_workers: %d\navailable_node_types: {cpu: {resources: {CPU: 1}}}\n"
	path, address, web := harness.WriteFile(t, "cluster.yaml", fmt.Sprintf(config, 1)), harness.FreeAddress(t), harness.FreeAddress(t)
	server := harness.Start(t, "tickscale", harness.Command(nil, "sh", "-c", `ulimit -n 1024 && exec "$@"`, "limited",
		harness.Binary(t), "up", "--dry-run", "--config", path, "--listen", address, "--http", web))
	server.AwaitOutput("loaded the config")

	for _, port := range []string{address, web} {
		for range 1200 {
			conn, err := net.Dial("tcp", port)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = conn.Close() })
		}
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, config, 2), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := harness.Get(&http.Client{Timeout: time.Minute}, "http://"+web+"/healthz"); err != nil {
		t.Error(err)
	}
	harness.AwaitSnapshot(t, dial(t, address, auth.Credentials{}), "the edit", func(s *apiv1.Snapshot) error {
		if s.GetConfig().GetMaxWorkers() != 2 {
			return fmt.Errorf("the warnings are %v", s.GetWarnings())
		}
		return nil
	})
	if log := server.Output(); strings.Contains(log, "too many open files") || strings.Count(log, "too many connections") != 2 {
		t.Errorf("the log is\n%s", log)
	}
}
