package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/history/worksheet"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func newWorkloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "workload",
		Short: "Write the recorded work as a CSV file, for simulate to replay",
		Long:  "Write the work that ran in a period as a workload for \"tickscale simulate\". Work that outlasts the period is cut to it.",
		Example: `  tickscale workload --since 7d > week.csv
  tickscale simulate --config cluster.yaml --workload week.csv --idle-timeout 1m,5m,30m`,
		Args: cobra.NoArgs,
	}
	server, window := addClientFlags(cmd), addPeriodFlags(cmd, "7d")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asked, err := window.period(cmd)
		if err != nil {
			return err
		}
		conn, err := server.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		history := apiv1.NewHistoryServiceClient(conn)
		sheet, err := fetchWork(cmd.Context(), history, asked)
		if err != nil {
			return err
		}
		cost, err := fetchCost(cmd.Context(), history, sheet.Period().Proto(), bill.ByType)
		if err != nil {
			return err
		}
		printNotes(cmd, fmt.Sprintf("%s of work, %s.", render.GroupedPlural(int64(sheet.Len()), "piece"), display.DescribePeriod(sheet.Period())))
		printNotes(cmd, sheet.Notes()...)
		if gaps := period.SetOf(cost.GetGaps()); len(gaps) > 0 {
			printNotes(cmd, "Nothing was recorded for "+render.Duration(gaps.Length())+" of that, and work that began and ended then is missing.")
		}
		return sheet.Write(cmd.OutOrStdout())
	}
	return cmd
}

// fetchWork returns the work of as much of a period as the history has it for.
func fetchWork(ctx context.Context, history apiv1.HistoryServiceClient, asked *apiv1.Period) (sheet *worksheet.Sheet, err error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	stream, err := history.ListWork(ctx, &apiv1.ListWorkRequest{Period: asked})
	if err == nil {
		err = receiveAll(stream, func(response *apiv1.ListWorkResponse) error {
			if sheet == nil {
				sheet = worksheet.New(period.Of(response.GetPeriod()))
			}
			for _, run := range response.GetRuns() {
				sheet.Add(run)
			}
			return nil
		})
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("list the work: %w", err)
	case sheet == nil:
		return nil, errors.New("nothing was recorded in this period")
	case sheet.Len() == 0:
		return nil, errors.New(strings.Join(append([]string{"no work was recorded " + display.DescribePeriod(sheet.Period())}, sheet.Notes()...), "\n"))
	}
	return sheet, nil
}
