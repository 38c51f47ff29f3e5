package cli

import (
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/sim/replay"
	"github.com/tickscale/tickscale/internal/sim/replay/report"
	"github.com/tickscale/tickscale/internal/sim/replay/study"
)

func newSimulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate --config FILE --workload FILE",
		Short: "Tell what a workload would cost under a config, or under several",
		Long: `Replays timed work through the real planner and lifecycle on virtual time, and reports cost, idle cost,
GPU utilisation and waiting time. It needs no cluster and no cloud.

The workload is CSV with a header, such as:

  arrival,duration,cpu,gpu,memory,count
  0,30m,4,1,16GiB,8`,
		Example: `  tickscale simulate --config cluster.yaml --workload week.csv --idle-timeout 1m,5m,30m
  tickscale simulate --config cluster.yaml --workload week.csv --consolidation off,move
  tickscale simulate --config now.yaml --config spot.yaml --workload week.csv --stock gpu-spot=0@2d..3d -o html > week.html`,
		Args: cobra.NoArgs,
	}
	var in study.Input
	flags := cmd.Flags()
	flags.StringArrayVar(&in.Configs, "config", nil, "the cluster's config `FILE`; repeat it to compare several")
	flags.StringVar(&in.Workload, "workload", "", "CSV `FILE` of timed work")
	flags.StringSliceVar(&in.IdleTimeouts, "idle-timeout", nil,
		"run each config once for each of these idle `TIMES`, in place of its own")
	flags.StringSliceVar(&in.Consolidation, "consolidation", nil,
		"run each config once for each of these `MODES`, such as off,move, in place of its own")
	offerings := addOfferingsFlag(cmd)
	placement := addChoiceFlag(cmd, "placement", "", "how the framework chooses nodes for work", "ray", "tight")
	flags.StringSliceVar(&in.BootTimes, "boot-time", nil,
		"`[TYPE=]TIME` from a launch to the node's join, for all types or one (default 2m)")
	flags.StringSliceVar(&in.Stock, "stock", nil,
		"`TYPE=N[@FROM..UNTIL]`: the cloud has only N of a type or of a TYPE@OFFERING, always or for a time after the start")
	flags.StringVar(&in.Start, "start", "",
		"`DATE` at which the replay begins, for schedules (default the first arrival's date, or else a Monday at 00:00 UTC)")
	output := addChoiceFlag(cmd, "output", "o", "format of the output", "text", "json", "html")
	// These fail only for a flag that is missing.
	_ = errors.Join(cmd.MarkFlagRequired("config"), cmd.MarkFlagRequired("workload"), cmd.MarkFlagFilename("workload", "csv", "tsv"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in.Placement, in.Offerings = placement.value, *offerings
		s, err := study.Load(in)
		if err != nil {
			return badInput(err)
		}
		printNotes(cmd, s.Warnings...)
		bar := report.NewProgress(cmd.ErrOrStderr(), len(s.Setups), time.Now)
		s.Report.Results, err = replay.Run(cmd.Context(), s.Scenario, s.Setups, bar.Set)
		bar.Clear()
		if cmd.Context().Err() != nil {
			return errors.New("the simulation was interrupted")
		}
		if err != nil {
			return err
		}
		return printReport(cmd.OutOrStdout(), output.value, s.Report)
	}
	return cmd
}

func printReport(w io.Writer, format string, r report.Report) error {
	switch format {
	case "json":
		return printJSON(w, r)
	case "html":
		return r.HTML(w)
	default:
		_, err := io.WriteString(w, r.Text())
		return err
	}
}
