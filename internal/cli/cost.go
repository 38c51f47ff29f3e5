package cli

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func newCostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cost",
		Short: "Tell what the workers cost, and who spent it",
		Long: `Tell what the workers cost in a period, from the metrics service's history.

A piece of work pays for its share of its node. By job or by metadata, booting, idle, stranded and unattributed cost are rows
of their own. By type or by day they are columns. Either way the rows add up to the total.`,
		Example: `  tickscale cost --since 30d --by metadata:team
  tickscale cost --since 2026-03-01 --until 2026-04-01 --by day -o csv`,
		Args: cobra.NoArgs,
	}
	server, window := addClientFlags(cmd), addPeriodFlags(cmd, "7d")
	output := addChoiceFlag(cmd, "output", "o", "format of the output", "text", "json", "csv")
	way := cmd.Flags().String("by", string(bill.ByJob), "how to divide the cost: `job|type|day|metadata:KEY`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		by, err := bill.ParseBy(*way)
		if err != nil {
			return badInputf("--by: %w", err)
		}
		period, err := window.period(cmd)
		if err != nil {
			return err
		}
		conn, err := server.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		report, err := fetchCost(cmd.Context(), apiv1.NewHistoryServiceClient(conn), period, by)
		if err != nil {
			return err
		}
		return printCost(cmd, output.value, report, by)
	}
	return cmd
}

func fetchCost(ctx context.Context, history apiv1.HistoryServiceClient, period *apiv1.Period, by bill.By) (*apiv1.GetCostResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	report, err := history.GetCost(ctx, &apiv1.GetCostRequest{Period: period, By: string(by)})
	if err != nil {
		return nil, fmt.Errorf("get the cost: %w", err)
	}
	return report, nil
}

func printCost(cmd *cobra.Command, format string, report *apiv1.GetCostResponse, by bill.By) (err error) {
	switch w := cmd.OutOrStdout(); format {
	case "json":
		return printCostJSON(w, report)
	case "csv":
		printNotes(cmd, display.CostNotes(report)...)
		return printCostCSV(w, report, by)
	default:
		columns, _ := terminalSize(w)
		_, err = io.WriteString(w, display.CostReport(report, by, columns))
	}
	if key, keys := by.Key(), report.GetMetadataKeys(); key != "" && len(keys) > 0 && !slices.Contains(keys, key) {
		printNotes(cmd, fmt.Sprintf("No job had the key %q, only %s.", key, render.List(keys, 10)))
	}
	return err
}

// printCostJSON writes empty lists too, so that a script can always range over the rows.
func printCostJSON(w io.Writer, report *apiv1.GetCostResponse) error {
	data, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(report)
	if err != nil {
		return err
	}
	return printJSON(w, json.RawMessage(data))
}

func printCostCSV(w io.Writer, report *apiv1.GetCostResponse, by bill.By) error {
	header, uses := []string{"name", "cost", "kind", "estimated"}, bill.Uses
	if by != bill.ByType && by != bill.ByDay {
		uses = nil
	}
	for _, use := range uses {
		header = append(header, string(use))
	}
	lines := [][]string{header}
	for _, row := range report.GetRows() {
		name := row.GetName()
		if by != bill.ByDay {
			name = render.Cell(name)
		}
		line := []string{name, render.Number(row.GetCost()), render.Words(row.GetKind()), strconv.FormatBool(row.GetEstimated())}
		for _, use := range uses {
			line = append(line, render.Number(row.GetParts()[string(use)]))
		}
		lines = append(lines, line)
	}
	return csv.NewWriter(w).WriteAll(lines)
}
