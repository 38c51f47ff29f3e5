package cli

import (
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/inspect/explain"
	"github.com/tickscale/tickscale/internal/inspect/snapshotfile"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// explainedEntries is how many entries of each section explain shows unless asked for all.
const explainedEntries = 8

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [NAME...]",
		Short: "Say why a request waits, why a type was chosen, and why a node stays",
		Long: `Say why each request waits, why a node type was chosen over the next best, and why each node is still up.

A NAME picks one thing: a node (by its id, its machine's id, its address or the framework's id for it), a node type,
a request or gang (by its sender's id, or by a name such as demand/0), or work that runs or waits (by its job's id,
its submission id, or the name of an actor, a placement group or a Serve deployment).

With --at, or for a node that is gone, the answer comes from the history.
` + timeHelp,
		Example: `  tickscale explain
  tickscale explain gpu-large
  tickscale explain raysubmit_nightly
  tickscale explain --tick decision
  tickscale explain --at 03:00 gpu-3f9a1c`,
	}
	server, output, tick := addClientFlags(cmd), addOutputFlag(cmd), addTickFlag(cmd)
	file := cmd.Flags().String("snapshot", "", "explain this `FILE` from \"tickscale snapshot\", and call no server")
	all := cmd.Flags().Bool("all", false, "do not cut long lists")
	at := &timeFlag{}
	cmd.Flags().Var(at, "at", "explain the cluster as it was at this `TIME`")
	cmd.MarkFlagsMutuallyExclusive("snapshot", "tick", "at")
	cmd.ValidArgsFunction = completeNodes(server)

	answer := func(cmd *cobra.Command, names []string) (*explain.Report, error) {
		if at.stamp() != nil {
			return explainPast(cmd.Context(), server, at, names)
		}
		snapshot, err := snapshotToExplain(cmd, *file, server, tick)
		if err != nil {
			return nil, err
		}
		report, err := explain.Answer(snapshot, names)
		if err != nil && *file == "" && !cmd.Flags().Changed("tick") {
			// If the history cannot answer either, the first error is the one that helps.
			if past, pastErr := explainPast(cmd.Context(), server, at, names); pastErr == nil {
				return past, nil
			}
		}
		return report, badInput(err)
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		report, err := answer(cmd, names)
		if err != nil {
			return err
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), report)
		}
		entries := max(explainedEntries, len(names))
		if *all {
			entries = math.MaxInt
		}
		columns, _ := terminalSize(cmd.OutOrStdout())
		_, err = io.WriteString(cmd.OutOrStdout(), display.Explanation(report, columns, entries))
		return err
	}
	return cmd
}

func snapshotToExplain(cmd *cobra.Command, file string, server *clientFlags, tick *tickFlag) (*apiv1.Snapshot, error) {
	if file == "" {
		return tick.fetch(cmd.Context(), server)
	}
	snapshot, warnings, err := snapshotfile.Load(file)
	if err != nil {
		return nil, badInput(err)
	}
	if snapshot.GetConfig() == nil {
		return nil, badInputf(`%s holds no config; use "tickscale plan --config" for it`, file)
	}
	printNotes(cmd, warnings...)
	return snapshot, nil
}
