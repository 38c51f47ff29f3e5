//go:build e2e

package etcd

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/rpc/rpctest"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/statemanager/store/bolt"
	"github.com/tickscale/tickscale/test/internal/harness"
)

// ledgerOf tells what only the ledger knows, and so what adoption cannot bring back.
func ledgerOf(snapshot *apiv1.Snapshot) string {
	text := fmt.Sprint(snapshot.GetPaused(), snapshot.GetPauseReason(), snapshot.GetTotals().GetTypes()["cpu"].GetLaunches())
	for _, node := range snapshot.GetNodes() {
		text += fmt.Sprintf(" %s=%s/%v/%v", node.GetId(), node.GetInstance().GetMachineId(), node.GetState(), node.GetProtected())
	}
	return text
}

func TestBackupMovesStateToEtcdAndBack(t *testing.T) {
	t.Parallel()
	address, file := harness.FreeAddress(t), filepath.Join(t.TempDir(), "ledger.backup")
	cloud, conn := startCloud(t, address), dial(t, address)
	up := func(flags ...string) harness.Server {
		return harness.Serve(t, "up", nil, append([]string{"up", "--config", cloud.config, "--listen", address}, flags...)...)
	}
	run := func(args ...string) string {
		return harness.Run(t, harness.Tickscale(t, append(args, "--address", address)...))
	}
	current := up()
	cloud.occupy(t, 3)
	run("protect", harness.AwaitSnapshot(t, conn, "three workers", harness.RunningNodes(3)).GetNodes()[1].GetId())
	run("pause", "--reason", "moving")
	before := harness.AwaitSnapshot(t, conn, "the pause", func(s *apiv1.Snapshot) error {
		if !s.GetPaused() {
			return fmt.Errorf("tick %d is not paused", s.GetTick())
		}
		return nil
	})

	restore := func() {
		if out := run("restore", file); !strings.Contains(out, "3 of 3") || !strings.Contains(out, "paused") {
			t.Errorf("restore printed %q", out)
		}
		current.Kill() // what was acknowledged is in the new store
	}
	expectLedger := func() {
		before = harness.AwaitSnapshot(t, conn, "the restored ledger", func(s *apiv1.Snapshot) error {
			if s.GetStale() || ledgerOf(s) != ledgerOf(before) || s.GetTick() <= before.GetTick() {
				return fmt.Errorf("tick %d has %s, and tick %d had %s", s.GetTick(), ledgerOf(s), before.GetTick(), ledgerOf(before))
			}
			return nil
		})
		cloud.expect(t, 3, 0)
	}

	// A planned move restores into a state-manager that runs alone.
	etcd := startEtcd(t).address
	run("backup", file)
	current.Stop()
	current = harness.Serve(t, "state-manager", nil, "serve", "state-manager", "--listen", address, "--etcd", etcd)
	current.AwaitOutput("msg=leading")
	restore()
	current = up("--etcd", etcd)
	expectLedger()

	// After a loss, everything runs on an empty store before the backup is at hand.
	run("backup", file)
	current.Stop()
	current = up()
	harness.AwaitSnapshot(t, conn, "adoption into an empty store", func(s *apiv1.Snapshot) error {
		if s.GetLedgerId() == before.GetLedgerId() || slices.ContainsFunc(s.GetNodes(), (*apiv1.Node).GetUnmanaged) {
			return fmt.Errorf("ledger %s has %v", s.GetLedgerId(), s.GetNodes())
		}
		return harness.RunningNodes(3)(s)
	})
	restore()
	current.Again()
	expectLedger()

	piped := harness.Tickscale(t, "restore", "-", "--address", address)
	piped.Stdin = strings.NewReader(run("backup", "-"))
	if out := harness.Run(t, piped); !strings.Contains(out, "0 of 3") {
		t.Errorf("restoring what is there already printed %q", out)
	}
	for command, want := range map[string]string{"backup": "is left as it is", "restore": "not a tickscale backup"} {
		if result := harness.Try(t, harness.Tickscale(t, command, cloud.config, "--address", address)); result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s of a config file: %+v", command, result)
		}
	}
}

func refusesToStart(t *testing.T, want string, flags ...string) {
	t.Helper()
	args := append([]string{"serve", "state-manager", "--listen", harness.FreeAddress(t)}, flags...)
	p := harness.Start(t, "refused", harness.Tickscale(t, args...))
	if status := p.Wait(patience); status != 1 || !strings.Contains(p.Output(), want) {
		t.Errorf("exit status %d, want 1 and %q", status, want)
	}
}

func TestDataDirectoryInUseFullOrCorrupt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.Run(t, harness.Command(nil, "mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", dir)) // the suite has a mount namespace of its own
	t.Cleanup(func() { harness.Run(t, harness.Command(nil, "umount", "--lazy", dir)) })
	s := harness.Serve(t, "state-manager", nil, "serve", "state-manager", "--data-dir", dir)
	conn, state := dial(t, s.GRPC), apiv1.NewStateServiceClient(dial(t, s.GRPC))
	pausedFor := func(reason string) func(*apiv1.Snapshot) error {
		return func(s *apiv1.Snapshot) error {
			if s.GetPauseReason() != reason {
				return fmt.Errorf("the pause's reason is %q", s.GetPauseReason())
			}
			return nil
		}
	}
	harness.AwaitSnapshot(t, conn, "a leader", pausedFor(""))
	got(state.Pause(deadline(t), &apiv1.PauseRequest{Reason: "kept"}))(t)
	refusesToStart(t, "is in use by another tickscale", "--data-dir", dir)

	filler := filepath.Join(dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 2<<20), 0o600); err == nil {
		t.Fatal("the disk did not fill up")
	}
	if err := storeLargeConfig(t, conn); err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Errorf("a write to the full disk returned %v", err)
	}
	s.Stop()
	refusesToStart(t, "the disk is full", "--data-dir", dir)
	must(t, os.Remove(filler))
	s.Process = s.Again()
	if snapshot := harness.AwaitSnapshot(t, conn, "the ledger as it was", pausedFor("kept")); snapshot.GetConfig() != nil {
		t.Error("the write that failed was stored")
	}
	s.Stop()

	path := filepath.Join(dir, bolt.FileName)
	damaged := bytes.ReplaceAll(got(os.ReadFile(path))(t), []byte("kept"), []byte("lost"))
	must(t, os.WriteFile(path, damaged, 0o600))
	refusesToStart(t, path+" is corrupt", "--data-dir", dir)
	if !bytes.Equal(got(os.ReadFile(path))(t), damaged) {
		t.Error("the corrupt file was changed")
	}
}

func storeLargeConfig(t *testing.T, conn grpc.ClientConnInterface) error {
	config := &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{
		"cpu": {Resources: map[string]float64{"CPU": 1}, Labels: map[string]string{"long": strings.Repeat("x", 60_000)}},
	}}
	_, err := internalv1.NewLedgerServiceClient(conn).SetConfig(deadline(t), &internalv1.SetConfigRequest{Config: config})
	return err
}

func TestEtcdWithMutualTLSAndAPassword(t *testing.T) {
	t.Parallel()
	authority := rpctest.NewAuthority(t)
	serverCert, serverKey := authority.Issue(t, "etcd")
	cert, key := authority.Issue(t, "nobody")
	s := launchEtcd(t, "https://", "--cert-file", serverCert, "--key-file", serverKey, "--trusted-ca-file", authority.File,
		"--client-cert-auth", "--bcrypt-cost", "4")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(got(os.ReadFile(authority.File))(t))
	s.connect(t, clientv3.Config{TLS: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{got(tls.LoadX509KeyPair(cert, key))(t)}}})

	const password = "SECRET-of-the-etcd-user"
	ctx := deadline(t)
	for _, name := range []string{"root", "tickscale"} {
		got(s.client.UserAdd(ctx, name, password))(t)
		got(s.client.RoleAdd(ctx, name))(t)
		got(s.client.UserGrantRole(ctx, name, name))(t)
	}
	got(s.client.RoleGrantPermission(ctx, "tickscale", "/tickscale/", clientv3.GetPrefixRangeEnd("/tickscale/"), clientv3.PermissionType(clientv3.PermReadWrite)))(t)
	got(s.client.AuthEnable(ctx))(t)

	flags := func(ca, password string, more ...string) []string {
		return append([]string{
			"--etcd", s.address, "--etcd-ca", ca, "--etcd-cert", cert, "--etcd-key", key,
			"--etcd-user", "tickscale", "--etcd-password-file", harness.WriteFile(t, "password", password+"\n"),
		}, more...)
	}
	serve := func(flags []string) harness.Server {
		return harness.Serve(t, "state-manager", nil, append([]string{"serve", "state-manager"}, flags...)...)
	}
	suspicious, good := serve(flags(rpctest.NewAuthority(t).File, password)), serve(flags(authority.File, password))
	good.AwaitOutput("msg=leading")
	refusesToStart(t, "refuses the credentials", flags(authority.File, "wrong")...)
	refusesToStart(t, "refuses the credentials", flags(authority.File, password, "--etcd-prefix", "/another")...)

	// etcd forgets its tokens when it restarts.
	s.Kill()
	s.Process = s.Again()
	harness.Eventually(t, patience, "a write after etcd's restart", func() error {
		_, err := apiv1.NewStateServiceClient(dial(t, good.GRPC)).Pause(ctx, &apiv1.PauseRequest{})
		return err
	})
	suspicious.AwaitOutput("certificate signed by unknown authority")
	if strings.Contains(good.Output()+suspicious.Output(), password) {
		t.Error("the password was logged")
	}
}
