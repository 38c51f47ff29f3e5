package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/services/metrics"
	"github.com/tickscale/tickscale/services/scheduler"
	"github.com/tickscale/tickscale/services/simulator"
	"github.com/tickscale/tickscale/services/statemanager"
	"github.com/tickscale/tickscale/services/statemanager/store"
)

// This file wires each service into a process, the same way for up and for serve.

const (
	stateManagerName    = "state-manager"
	schedulerName       = "scheduler"
	instanceManagerName = "instance-manager"
	metricsName         = "metrics"
	rayBridgeName       = "ray-bridge"
	simulatorName       = "simulator"
)

func addDataDirFlag(cmd *cobra.Command) *string {
	dir := cmd.Flags().String("data-dir", "tickscale-data", "`DIR` for what must outlive a restart")
	_ = cmd.MarkFlagDirname("data-dir") // fails only for a flag that is missing
	return dir
}

func addDryRunFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("dry-run", false, "show decisions and apply none; write nothing to Ray, the cloud or the store")
}

func (p *process) addStateManager(flags *storeFlags, dataDir string, dryRun bool) error {
	log := p.logFor(stateManagerName)
	var ledger store.Store = store.NewMemory()
	if dryRun && flags.endpoints != "" {
		log.Warn("a dry run does not use --etcd and elects no leader, so run only one state-manager")
	}
	if !dryRun {
		if dataDir == "" && flags.endpoints == "" {
			return badInputf("the ledger needs a place: give --data-dir or --etcd")
		}
		if info, err := os.Stat(dataDir); err == nil && !info.IsDir() {
			return badInputf("--data-dir: %s is not a folder", dataDir)
		}
		opened, closer, err := flags.open(dataDir, log)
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
	p.addOwner(stateManagerName, statemanager.New(statemanager.Options{Store: ledger, DryRun: dryRun, Log: log}))
	return nil
}

func (p *process) addScheduler(state grpc.ClientConnInterface) {
	p.add(schedulerName, scheduler.New(scheduler.Options{State: state, Log: p.logFor(schedulerName)}))
}

func (p *process) addMetrics(state grpc.ClientConnInterface) {
	s := metrics.New(metrics.Options{State: state, Log: p.logFor(metricsName), Gatherers: []prometheus.Gatherer{p.registry}})
	p.web = s.Handler()
	p.add(metricsName, s)
}

func (p *process) addInstanceManager(
	ctx context.Context, state grpc.ClientConnInterface, flags *providerFlags, dataDir, rayAddress string, dryRun bool,
) error {
	// A signal may cut the opening of the provider short. Once open, it stays so until the service has stopped.
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p.onClose(cancel)
	defer context.AfterFunc(ctx, cancel)()
	s, err := flags.instanceManager(lifetime, state, p.logFor(instanceManagerName), dataDir, rayAddress, dryRun)
	if err == nil {
		p.add(instanceManagerName, s)
	}
	return err
}

func (p *process) addRayBridge(state grpc.ClientConnInterface, flags *rayFlags, metricsAddress string, dryRun bool) error {
	s, err := flags.bridge(state, p.logFor(rayBridgeName), metricsAddress, dryRun)
	if err == nil {
		p.add(rayBridgeName, s)
	}
	return err
}

func (p *process) addSimulator(state grpc.ClientConnInterface, scenarioFile, dataDir string) (err error) {
	options := simulator.Options{State: state, Log: p.logFor(simulatorName), Scenario: simulator.BuiltinScenario()}
	if scenarioFile != "" {
		if options.Scenario, err = simulator.LoadScenario(scenarioFile); err != nil {
			return badInput(err)
		}
	}
	if dataDir != "" {
		options.StateFile = filepath.Join(dataDir, "simulator.json")
	}
	s, err := simulator.New(options)
	if err == nil {
		p.add(simulatorName, s)
	}
	return err
}
