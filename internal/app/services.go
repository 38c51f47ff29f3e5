package app

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/pkg/client"
	"github.com/tickscale/tickscale/services/instancemanager"
	"github.com/tickscale/tickscale/services/metrics"
	"github.com/tickscale/tickscale/services/scheduler"
	"github.com/tickscale/tickscale/services/simulator"
	"github.com/tickscale/tickscale/services/statemanager"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// The services' names, in commands and logs.
const (
	StateManager    = "state-manager"
	Scheduler       = "scheduler"
	InstanceManager = "instance-manager"
	Metrics         = "metrics"
	RayBridge       = "ray-bridge"
	Simulator       = "simulator"
)

// Cluster is the settings of one cluster's services. Each service reads the parts that it needs.
type Cluster struct {
	Provider ProviderOptions
	Ray      RayOptions
	Store    StoreOptions
	// DataDir is for what must outlive a restart.
	DataDir string
	// DataDirChosen says that DataDir is no default. Only then does a dry run keep its history there.
	DataDirChosen bool
	History       metrics.HistoryOptions
	DryRun        bool

	// spareDataDir is set for a sidecar whose DataDir is only a default.
	spareDataDir string
}

// AddCluster adds every service of a cluster, with the ray-bridge only if Ray's address is given.
// httpAddress is where this process serves HTTP, or "".
func (p *Process) AddCluster(ctx context.Context, c Cluster, httpAddress string) error {
	state := p.local()
	p.follower = client.New(state, client.WithLogger(p.log)).NewFollower()
	if c.Ray.Address != "" {
		if strings.HasSuffix(httpAddress, ":0") {
			httpAddress = "" // the port is not known yet
		}
		if err := p.AddRayBridge(state, c, httpAddress); err != nil {
			return err
		}
	}
	if err := p.AddInstanceManager(ctx, state, c); err != nil {
		return err
	}
	p.AddScheduler(state)
	// The store is opened last, so that bad input leaves nothing behind.
	if err := p.AddStateManager(c); err != nil {
		return err
	}
	if !c.DryRun || c.DataDirChosen {
		c.History.Dir, _ = c.ledgerDir(slog.New(slog.DiscardHandler)) // the state-manager has told of any trouble
	}
	p.addMetrics(state, c.History)
	return nil
}

// AddStateManager opens the store and adds the state-manager. A dry run keeps its ledger in memory.
func (p *Process) AddStateManager(c Cluster) error {
	log := p.logFor(StateManager)
	var ledger store.Store = store.NewMemory()
	if c.DryRun && c.Store.Endpoints != "" {
		log.Warn("a dry run does not use --etcd and elects no leader, so run only one state-manager")
	}
	var dir string
	stored := !c.DryRun
	if stored {
		dir, stored = c.ledgerDir(log)
	}
	if stored {
		opened, closer, err := c.Store.open(dir, log)
		if err != nil {
			return err
		}
		ledger = opened
		p.onClose(func() {
			if err := closer.Close(); err != nil {
				log.Warn("closing the store", "error", err)
			}
		})
	}
	p.addOwner(StateManager, statemanager.New(statemanager.Options{Store: ledger, DryRun: c.DryRun, Log: log}))
	return nil
}

// AddScheduler adds the scheduler. Here and below, state is the connection to the state-manager.
func (p *Process) AddScheduler(state grpc.ClientConnInterface) {
	p.add(Scheduler, scheduler.New(scheduler.Options{State: state, Follower: p.follower, Log: p.logFor(Scheduler)}))
}

// AddMetrics adds the metrics service, which then answers the process's HTTP requests.
func (p *Process) AddMetrics(state grpc.ClientConnInterface, c Cluster) {
	c.History.Dir, c.History.NotInDryRun = c.DataDir, !c.DataDirChosen // only the snapshots tell whether it is a dry run
	p.addMetrics(state, c.History)
}

func (p *Process) addMetrics(state grpc.ClientConnInterface, history metrics.HistoryOptions) {
	s := metrics.New(metrics.Options{
		State: state, Follower: p.follower, Log: p.logFor(Metrics), Gatherers: []prometheus.Gatherer{p.registry}, History: history,
	})
	p.web = s.Handler()
	p.add(Metrics, s)
}

// AddInstanceManager opens the provider and adds the instance-manager.
func (p *Process) AddInstanceManager(ctx context.Context, state grpc.ClientConnInterface, c Cluster) error {
	// A signal may cut the opening of the provider short. Once open, it stays so until the service has stopped.
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p.onClose(cancel)
	defer context.AfterFunc(ctx, cancel)()
	log := p.logFor(InstanceManager)
	opened, source, err := OpenProvider(lifetime, c, log)
	if err != nil {
		return err
	}
	p.add(InstanceManager, instancemanager.New(instancemanager.Options{
		State: state, Follower: p.follower, Provider: opened, Config: source, Log: log,
	}))
	return nil
}

// AddRayBridge adds the ray-bridge. httpAddress is where this process serves /metrics, or "".
func (p *Process) AddRayBridge(state grpc.ClientConnInterface, c Cluster, httpAddress string) error {
	s, err := c.Ray.bridge(state, p.follower, p.logFor(RayBridge), httpAddress, c.DryRun)
	if err == nil {
		p.add(RayBridge, s)
	}
	return err
}

// AddSimulator adds the simulator. Without a file it plays the built-in scenario.
func (p *Process) AddSimulator(state grpc.ClientConnInterface, scenarioFile, dataDir string) (err error) {
	options := simulator.Options{State: state, Log: p.logFor(Simulator), Scenario: simulator.BuiltinScenario()}
	if scenarioFile != "" {
		if options.Scenario, err = simulator.LoadScenario(scenarioFile); err != nil {
			return BadInput(err)
		}
	}
	if dataDir != "" {
		options.StateFile = filepath.Join(dataDir, "simulator.json")
	}
	s, err := simulator.New(options)
	if err == nil {
		p.add(Simulator, s)
	}
	return err
}
