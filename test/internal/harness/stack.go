package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Server is a tickscale process that listens on free ports.
type Server struct {
	*Process
	GRPC, HTTP string
}

// Serve starts `tickscale up` or `tickscale serve NAME`, and waits until it listens.
func Serve(t testing.TB, name string, env []string, args ...string) Server {
	t.Helper()
	s := Server{GRPC: FreeAddress(t), HTTP: FreeAddress(t)}
	env = append([]string{"TICKSCALE_LISTEN=" + s.GRPC, "TICKSCALE_HTTP=" + s.HTTP, "TICKSCALE_DATA_DIR=" + t.TempDir()}, env...)
	s.Process = Start(t, name, Command(env, Binary(t), args...))
	s.AwaitOutput("started")
	return s
}

// AwaitSnapshot polls until check accepts the newest snapshot, and returns that one.
func AwaitSnapshot(t testing.TB, conn grpc.ClientConnInterface, what string, check func(*apiv1.Snapshot) error) (snapshot *apiv1.Snapshot) {
	t.Helper()
	Eventually(t, startTimeout, what, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		response, err := apiv1.NewStateServiceClient(conn).GetSnapshot(ctx, &apiv1.GetSnapshotRequest{})
		if err != nil {
			return err
		}
		snapshot = response.GetSnapshot()
		return check(snapshot)
	})
	return snapshot
}

// RunningNodes accepts a fresh snapshot in which exactly n nodes run and no other is on its way in or out.
func RunningNodes(n int) func(*apiv1.Snapshot) error {
	return func(snapshot *apiv1.Snapshot) error {
		states := map[apiv1.Node_State]int{}
		for _, node := range snapshot.GetNodes() {
			states[node.GetState()]++
		}
		if snapshot.GetStale() || states[apiv1.Node_RUNNING] != n || len(snapshot.GetNodes())-states[apiv1.Node_TERMINATED] != n {
			return fmt.Errorf("nodes: %v; stale: %q", states, snapshot.GetStaleReason())
		}
		return nil
	}
}

// Get returns the body of a page that answers with 200.
func Get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}
