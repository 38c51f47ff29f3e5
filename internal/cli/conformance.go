package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
	"github.com/tickscale/tickscale/services/instancemanager/provider/remote"
)

func newConformanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "conformance --config FILE --node-type NAME",
		Short: "Check that a remote provider keeps the Provider API's contract",
		Long: `Conformance calls the provider at the config's provider.address. It starts real machines of one node type,
two at a time (or two groups), and ends them again. It works under the cluster's name with "-conformance" added,
and only if that cluster has no workers, so a running cluster is left alone.`,
		Example: "  tickscale conformance --config examples/provider/cluster.yaml --node-type small",
		Args:    cobra.NoArgs,
	}
	path := cmd.Flags().String("config", "", "the cluster's config `FILE`, with provider.type remote")
	nodeType := cmd.Flags().String("node-type", "", "`NAME` of the node type to launch")
	patience := cmd.Flags().Duration("patience", 5*time.Minute, "how long a machine may take to be listed, or to go")
	poll := cmd.Flags().Duration("poll", time.Second, "time between lists")
	var server clientFlags
	addCredentialFlags(cmd, &server.credentials, "provider-", "the remote provider")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *patience <= 0 || *poll <= 0 {
			return badInputf("--patience and --poll must be above 0")
		}
		file, err := conformanceConfig(*path, *nodeType)
		if err != nil {
			return badInput(err)
		}
		conn, err := server.dialAt(file.Provider.Address)
		if err != nil {
			return err
		}
		defer conn.Close()
		return runConformance(cmd, providertest.Subject{
			Open: func() (provider.Provider, error) { return remote.New(conn), nil },
			File: file, NodeType: *nodeType, Patience: *patience, Poll: *poll,
		})
	}
	return cmd
}

func conformanceConfig(path, nodeType string) (*config.File, error) {
	if path == "" {
		return nil, errors.New("give --config FILE")
	}
	file, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	if !remote.Factory().Serves(file) {
		return nil, file.Errorf(file.Provider.Line, "provider.type must be remote")
	}
	if types := file.Config.GetNodeTypes(); types[nodeType] == nil {
		return nil, fmt.Errorf("--node-type must be one of %s", strings.Join(slices.Sorted(maps.Keys(types)), ", "))
	}
	file.Config.ClusterName += "-conformance"
	return file, nil
}

func runConformance(cmd *cobra.Command, subject providertest.Subject) error {
	failed := 0
	err := providertest.Run(cmd.Context(), subject, func(r providertest.Result) {
		if r.Err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "ok    %s\n", r.Name)
			return
		}
		failed++
		fmt.Fprintf(cmd.OutOrStdout(), "FAIL  %s\n", r.Name)
		for line := range strings.SplitSeq(r.Err.Error(), "\n") {
			fmt.Fprintf(cmd.OutOrStdout(), "      %s\n", render.Clean(line))
		}
	})
	if err == nil && failed > 0 {
		err = fmt.Errorf("%d checks failed; docs/providers.md has the contract", failed)
	}
	return err
}
