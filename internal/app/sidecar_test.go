package app

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/tickscale/tickscale/internal/rpc/auth"
)

var quiet = slog.New(slog.DiscardHandler)

func beSidecar(t *testing.T) (temp string) {
	t.Helper()
	temp = t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("RAY_CLUSTER_NAME", "c")
	t.Setenv("RAY_HEAD_POD_NAME", "head")
	return temp
}

// Files stand where the folders should, since permissions do not stop root.
func TestASidecarFindsAPlaceForItsLedger(t *testing.T) {
	temp := beSidecar(t)
	var c Cluster
	c.UseSidecarDefaults(false)
	for _, step := range [][2]string{{"other", temp + "/ray/tickscale-head"}, {"ray", temp + "/tickscale-head"}, {"tickscale-head", ""}} {
		blocked := filepath.Join(temp, step[0])
		if err := errors.Join(os.RemoveAll(blocked), os.WriteFile(blocked, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		if dir, stored := c.ledgerDir(quiet); dir != step[1] || stored != (dir != "") {
			t.Errorf("with %s blocked, the ledger goes to %q", step[0], dir)
		}
	}
	chosen := Cluster{DataDir: temp + "/ray"}
	chosen.UseSidecarDefaults(true)
	if dir, _ := chosen.ledgerDir(quiet); dir != temp+"/ray" {
		t.Errorf("a chosen folder gave way to %q", dir)
	}
}

type serviceFunc func(context.Context) error

func (f serviceFunc) Run(ctx context.Context) error { return f(ctx) }

func TestASidecarRunsWithoutItsPorts(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	ran := BadInput(errors.New("the service ran"))
	for name, opts := range map[string]ProcessOptions{
		"taken":          {Listen: taken.Addr().String(), HTTP: taken.Addr().String()},
		"no address":     {HTTP: "7421"},
		"no access file": {Listen: "127.0.0.1:0", Security: auth.Security{AccessFile: t.TempDir() + "/missing"}},
	} {
		opts.Log = quiet
		run := func() error {
			return Run(t.Context(), opts, func(p *Process) error {
				p.add("service", serviceFunc(func(context.Context) error {
					if p.grpcListener != nil || p.httpListener != nil {
						return badInputf("a port is open")
					}
					return ran
				}))
				return nil
			})
		}
		t.Run(name, func(t *testing.T) {
			if err := run(); err == nil || errors.Is(err, ran) {
				t.Errorf("a plain process: %v", err)
			}
			beSidecar(t)
			if err := run(); !errors.Is(err, ran) {
				t.Errorf("a sidecar: %v", err)
			}
		})
	}
}

func TestASidecarStartsAgainUnlessItsInputIsBad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := []error{errors.New("the disk failed"), errors.New("again"), badInputf("a flag")}
		err := keepRunning(t.Context(), quiet, func() (err error) {
			err, results = results[0], results[1:]
			return err
		})
		if !IsBadInput(err) || len(results) > 0 {
			t.Errorf("it ended with %v", err)
		}
	})
}
