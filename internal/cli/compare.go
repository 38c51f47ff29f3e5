package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/compare"
	"github.com/tickscale/tickscale/internal/sim/replay/report"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func newCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "After a dry run, tell what the cluster did cost and what it would have cost under tickscale",
		Long: `Replay the recorded work under tickscale, with and without consolidation, and set the cost and the waits beside
those that were recorded. It also lists where the other autoscaler chose differently, and what the estimate assumes.`,
		Example: `  tickscale up --config cluster.yaml --ray 127.0.0.1:6379 --dry-run --data-dir trial
  tickscale compare --since 7d --boot-time 3m`,
		Args: cobra.NoArgs,
	}
	server, output, window := addClientFlags(cmd), addOutputFlag(cmd), addPeriodFlags(cmd, "7d")
	bootTime := cmd.Flags().Duration("boot-time", 2*time.Minute, "the time from a launch to the node's join, in the replays")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asked, err := window.period(cmd)
		if err != nil {
			return err
		}
		if *bootTime < 0 || *bootTime > 12*time.Hour {
			return badInputf("--boot-time is %v; it must be from 0 to 12h", *bootTime)
		}
		conn, err := server.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		in, err := fetchComparison(cmd.Context(), conn, asked)
		if err != nil {
			return err
		}
		in.BootTime = *bootTime
		bar := report.NewProgress(cmd.ErrOrStderr(), 2, time.Now)
		result, err := compare.Run(cmd.Context(), in, bar.Set)
		bar.Clear()
		switch {
		case err != nil:
			return err
		case output.isJSON():
			return printJSON(cmd.OutOrStdout(), result)
		}
		columns, _ := terminalSize(cmd.OutOrStdout())
		_, err = io.WriteString(cmd.OutOrStdout(), result.Text(columns))
		return err
	}
	return cmd
}

func fetchComparison(ctx context.Context, conn grpc.ClientConnInterface, asked *apiv1.Period) (in compare.Input, err error) {
	history := apiv1.NewHistoryServiceClient(conn)
	if in.Work, err = fetchWork(ctx, history, asked); err != nil {
		return in, err
	}
	window := in.Work.Period().Proto()
	if in.Cost, err = fetchCost(ctx, history, window, bill.ByType); err != nil {
		return in, err
	}
	newest, err := fetchPast(ctx, conn, &apiv1.GetPastRequest{})
	if err != nil {
		return in, err
	}
	if in.Config = newest.GetSnapshot().GetConfig(); in.Config == nil {
		return in, errors.New("no config is loaded, so there is nothing to replay the work under")
	}
	req := &apiv1.ListEventsRequest{Period: &apiv1.Period{Since: window.GetSince(), Until: asked.GetUntil()}, Kind: apiv1.Event_DIFFERENCE}
	err = listEvents(ctx, history, req, func(response *apiv1.ListEventsResponse) error {
		in.Differences = append(in.Differences, response.GetEvents()...)
		return nil
	})
	return in, err
}
