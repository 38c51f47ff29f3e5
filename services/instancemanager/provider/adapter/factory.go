package adapter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/adapter/internal/python"
)

// Name is the adapter's name in the registry.
const Name = "adapter"

// AWS is what the adapter borrows from the native provider, so that each rule about EC2 has one home.
type AWS struct {
	// Obstacle says why the native provider cannot set up a file's workers, or is empty.
	Obstacle func(*config.File) string
	// ClassOf returns UNSPECIFIED for a code that it does not know.
	ClassOf func(code string) apiv1.Failure_Class
	// Check is the native provider's. Open returns a provider.Configurer that also lists, whatever the obstacles.
	Check func(*config.File) provider.Findings
	Open  func(context.Context, *config.File, provider.Env) (provider.Provider, error)
}

// Factory returns the provider's entry in the registry, which goes before the native one for AWS.
func Factory(aws AWS) provider.Factory {
	return provider.Factory{
		Name:   Name,
		Serves: func(file *config.File) bool { return aws.reason(file) != "" },
		Check:  aws.check,
		Open:   aws.open,
	}
}

// reason says why a file goes through the adapter, or is empty if it does not.
func (aws AWS) reason(file *config.File) string {
	switch {
	case !file.Provider.OfRay:
		return ""
	case file.Provider.Type != config.ProviderAWS:
		return "tickscale has none of its own"
	case file.WantsAdapter:
		return "metadata.tickscale.adapter asks for it"
	}
	return aws.Obstacle(file)
}

func (aws AWS) check(file *config.File) provider.Findings {
	var findings provider.Findings
	if file.Provider.Type == config.ProviderAWS {
		findings.Unknowns = aws.Check(file).Unknowns
	}
	findings.Route = fmt.Sprintf("Ray's own %s provider, through the adapter, since %s", file.Provider.Type, aws.reason(file))
	findings.Obstacle = refusal(file)
	for _, name := range slices.Sorted(maps.Keys(file.Config.GetNodeTypes())) {
		if file.Config.GetNodeTypes()[name].GetAccepts() != nil {
			findings.Warnings = append(findings.Warnings, config.Warning{Line: file.Launch[name].Line, Message: fmt.Sprintf(
				"node type %s is launched as written, since Ray's provider knows no offerings, and is used because %s", name, aws.reason(file))})
		}
	}
	return findings
}

func (aws AWS) open(ctx context.Context, file *config.File, env provider.Env) (_ provider.Provider, err error) {
	var native provider.Provider
	if !env.DryRun {
		if err := refusal(file); err != nil {
			return nil, err
		}
	}
	if file.Provider.Type == config.ProviderAWS {
		native, err = aws.Open(ctx, file, env)
	}
	// A dry run must write nothing, and some of Ray's providers write as soon as they are made.
	if env.DryRun || err != nil {
		return native, err
	}
	if env.RayPython, err = python.Find(ctx, env.RayPython, env.RayExecutable); err != nil {
		return nil, provider.BadInput(err)
	}
	p, err := aws.start(ctx, file, env)
	if err != nil {
		return nil, err
	}
	catalog, _ := native.(provider.Configurer)
	return &configured{p, file, catalog}, nil
}

func (aws AWS) start(ctx context.Context, file *config.File, env provider.Env) (*Provider, error) {
	if env.DataDir == "" {
		return nil, provider.BadInput(errors.New("the adapter keeps a record of its launches: give --data-dir"))
	}
	dir, err := filepath.Abs(filepath.Join(env.DataDir, "adapter"))
	if err != nil {
		return nil, err
	}
	store, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	backend, err := openRay(ctx, file, env, dir, aws)
	if err != nil {
		store.close()
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		backend.close()
		store.close()
	})
	p, err := New(file, Options{
		Backend: backend, Store: store, CheckHead: headCheck(env.HeadAddress), HeadIP: routableHost(env.HeadAddress), Log: env.Log,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", store.path(), err)
	}
	return p, nil
}

// headCheck does not wait for the view to go stale: `ray down` stops the head first, and misses machines that come later.
func headCheck(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		if address == "" {
			return nil
		}
		conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// routableHost returns an address's host, unless a worker would find itself there.
func routableHost(address string) string {
	host, _, _ := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); host == "localhost" || ip.IsLoopback() || ip.IsUnspecified() {
		return ""
	}
	return host
}

// configured is a Provider that checks each new config against the one that it was opened with.
type configured struct {
	*Provider
	first   *config.File
	catalog provider.Configurer // or nil
}

// Configure implements provider.Configurer.
func (c *configured) Configure(ctx context.Context, file *config.File) (*config.File, error) {
	fixed := func(f *config.File) map[string]any {
		settings := maps.Clone(f.Provider.Settings)
		delete(settings, "worker_ips")
		return settings
	}
	// Under another project or region, say, the running machines would no longer be listed.
	if file.Config.GetClusterName() != c.cluster || !reflect.DeepEqual(fixed(file), fixed(c.first)) {
		return nil, file.Errorf(file.Provider.Line, "cluster_name and the provider section, but for worker_ips, take a restart to change")
	}
	if err := refusal(file); err != nil {
		return nil, err
	}
	if c.catalog == nil {
		return file, nil
	}
	return c.catalog.Configure(ctx, file)
}
