package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/inspect/snapshotfile"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// operatorTimeout bounds each call that an operator's command makes.
const operatorTimeout = 30 * time.Second

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Write the cluster at one tick, for plan and explain to read back",
		Long: `Write the whole cluster at one tick, its config included, as JSON. From that file alone,
"tickscale plan" makes the decision that the scheduler made. It holds no credential and no launch script.`,
		Example: `  tickscale snapshot --tick decision > snapshot.json
  tickscale plan --snapshot snapshot.json`,
		Args: cobra.NoArgs,
	}
	server := addClientFlags(cmd)
	addChoiceFlag(cmd, "output", "o", "format of the output; a snapshot is JSON either way", "json", "text")
	tick := addTickFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		snapshot, err := tick.fetch(cmd.Context(), server)
		if err != nil {
			return err
		}
		var document bytes.Buffer
		if err := snapshotfile.Write(&document, snapshot); err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(render.CleanJSON(document.Bytes()))
		return err
	}
	return cmd
}

// tickFlag picks a snapshot: the newest, one by number, or the one behind the last decision with actions.
type tickFlag struct {
	number   *uint64
	decision bool
}

func addTickFlag(cmd *cobra.Command) *tickFlag {
	f := &tickFlag{}
	cmd.Flags().Var(f, "tick", `a recent tick, one that status or events lists a decision for, or "decision" for the last that launched or ended nodes`)
	// This fails only for a flag that is missing or has a completion already.
	_ = cmd.RegisterFlagCompletionFunc("tick", cobra.FixedCompletions([]string{"decision"}, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (*tickFlag) Type() string   { return "N|decision" }
func (*tickFlag) String() string { return "" }

func (f *tickFlag) Set(value string) error {
	if value == "decision" {
		*f = tickFlag{decision: true}
		return nil
	}
	number, err := strconv.ParseUint(value, 10, 64)
	if err != nil {
		return errors.New(`must be a tick's number or "decision"`)
	}
	*f = tickFlag{number: &number}
	return nil
}

func (f *tickFlag) fetch(ctx context.Context, server *clientFlags) (*apiv1.Snapshot, error) {
	conn, err := server.dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	snapshot, err := fetchSnapshot(ctx, conn, f.number)
	if err != nil || !f.decision {
		return snapshot, err
	}
	decisions := snapshot.GetRecentDecisions()
	if len(decisions) == 0 {
		return nil, errors.New("no recent decision has launched or ended a node")
	}
	return fetchSnapshot(ctx, conn, &decisions[0].Tick)
}

// fetchSnapshot gets the snapshot of a tick or, with none, the newest.
func fetchSnapshot(ctx context.Context, conn grpc.ClientConnInterface, tick *uint64) (*apiv1.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, operatorTimeout)
	defer cancel()
	response, err := apiv1.NewStateServiceClient(conn).GetSnapshot(ctx, &apiv1.GetSnapshotRequest{Tick: tick})
	if tick != nil && status.Code(err) == codes.NotFound {
		// If the history lacks it too, or is served elsewhere, the first error is the one that helps.
		if past, err := fetchPast(ctx, conn, &apiv1.GetPastRequest{Tick: tick}); err == nil {
			return past.GetSnapshot(), nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("get a snapshot: %w", err)
	}
	return response.GetSnapshot(), nil
}
