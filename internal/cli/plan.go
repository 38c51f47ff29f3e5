package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/inspect/snapshotfile"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/inspect/whatif"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

type planFlags struct {
	server              *clientFlags
	config, snapshot    string
	offerings           *string
	demand              []string
	placements, explain bool
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what the planner would launch and end, without doing it",
		Long: `Plan runs the scheduler's own planner and changes nothing.

With --snapshot it plans that file offline. With --config and no --address it plans an empty cluster.
Otherwise it asks the live scheduler. --config replaces the snapshot's own config, and --demand adds work.`,
		Example: `  tickscale plan --snapshot snapshot.json
  tickscale plan --config cluster.yaml --snapshot snapshot.json --output json --placements
  tickscale plan --address 127.0.0.1:7420 --demand 'GPU=1,CPU=8 x20'
  tickscale plan --config cluster.yaml --demand 'GPU=0.5,memory=16Gi @zone=in(a,b) x100'`,
		Args: cobra.NoArgs,
	}
	f, flags := planFlags{server: addClientFlags(cmd), offerings: addOfferingsFlag(cmd)}, cmd.Flags()
	output := addOutputFlag(cmd)
	flags.StringVar(&f.config, "config", "", "cluster config `FILE` to plan with, in place of the snapshot's")
	flags.StringVar(&f.snapshot, "snapshot", "", "snapshot `FILE` to plan, as \"tickscale snapshot\" writes it")
	flags.StringArrayVar(&f.demand, "demand", nil,
		"more `WORK`, such as 'GPU=1,CPU=8,memory=16Gi @zone=a x20'; may be repeated")
	flags.BoolVar(&f.placements, "placements", false, "also say where each request would go")
	flags.BoolVar(&f.explain, "explain", false, "also say why each node stays")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		answer, err := f.answer(cmd)
		switch {
		case err != nil:
			return err
		case output.isJSON():
			return printPlanJSON(cmd.OutOrStdout(), answer)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), display.Plan(answer))
		return err
	}
	return cmd
}

func (f *planFlags) answer(cmd *cobra.Command) (*apiv1.PlanResponse, error) {
	question, file, err := f.question(cmd)
	if err != nil {
		return nil, badInput(err)
	}
	if f.snapshot == "" && (f.config == "" || cmd.Flags().Changed("address")) {
		return f.askScheduler(cmd, question, file)
	}
	snapshot, notes := &apiv1.Snapshot{}, []string{"planning an empty cluster; give --address or --snapshot for a real one"}
	if f.snapshot != "" {
		if snapshot, notes, err = snapshotfile.Load(f.snapshot); err != nil {
			return nil, badInput(err)
		}
	} else if head := question.GetConfig().GetHeadNodeType(); head != "" {
		snapshot.Nodes = []*apiv1.Node{{Id: "head", NodeType: head, Head: true}}
	}
	if snapshot.GetConfig() == nil && question.GetConfig() == nil {
		return nil, badInputf("%s has no config; give one with --config", f.snapshot)
	}
	printNotes(cmd, append(notesOn(snapshot, file), notes...)...)
	answer, err := whatif.Answer(snapshot, question)
	return answer, badInput(err)
}

// notesOn tells of the config that is planned with: the file's if there is one, and otherwise the snapshot's.
func notesOn(s *apiv1.Snapshot, file *config.File) (notes []string) {
	if file == nil {
		file = &config.File{Config: s.GetConfig()}
		for _, warning := range catalog.GuessWarnings(file) {
			notes = append(notes, "warning: "+warning.Message)
		}
	} else {
		file = new(*file)
		file.Config = catalog.Borrow(file.Config, s.GetConfig())
		findings := app.CheckOffline(file)
		file.Warnings = slices.Concat(file.Warnings, findings.Warnings)
		notes = append(catalog.Notes(file), findings.Unknowns...)
	}
	return slices.Concat(notes, whatif.Misnamed(s, file.Config), banners(s))
}

// banners say why the scheduler does not act on a snapshot's plan.
func banners(s *apiv1.Snapshot) []string {
	return status.Banners(&apiv1.Status{
		Stale: s.GetStale(), StaleReason: s.GetStaleReason(), Paused: s.GetPaused(), PauseReason: s.GetPauseReason(), DryRun: s.GetDryRun(),
	})
}

// question also returns the config's file, or nil.
func (f *planFlags) question(cmd *cobra.Command) (*apiv1.PlanRequest, *config.File, error) {
	question := &apiv1.PlanRequest{Placements: f.placements, Explain: f.explain}
	for _, text := range f.demand {
		request, err := parseDemand(text)
		if err != nil {
			return nil, nil, fmt.Errorf("--demand %w", err)
		}
		for _, name := range slices.Sorted(maps.Keys(request.GetResources())) {
			if meant := config.MeantResource(name); meant != "" {
				printNotes(cmd, fmt.Sprintf("--demand: warning: %s is a custom resource; did you mean %s?", name, meant))
			}
		}
		question.ExtraDemand = append(question.ExtraDemand, request)
	}
	switch {
	case f.config == "" && *f.offerings != "":
		return nil, nil, errors.New("--offerings needs --config; a snapshot has its own offerings")
	case f.config == "":
		return question, nil, nil
	}
	file, err := catalog.LoadConfig(f.config, *f.offerings)
	if err != nil {
		return nil, nil, err
	}
	question.Config = file.Config
	return question, file, nil
}

func (f *planFlags) askScheduler(cmd *cobra.Command, question *apiv1.PlanRequest, file *config.File) (*apiv1.PlanResponse, error) {
	conn, err := f.server.dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), operatorTimeout)
	defer cancel()
	answer, err := apiv1.NewSchedulerServiceClient(conn).Plan(ctx, question)
	if err != nil {
		return nil, fmt.Errorf("ask the scheduler: %w", err)
	}
	// The address may be the scheduler's alone. The plan stands without its banners.
	ctx, cancel = context.WithTimeout(ctx, operatorTimeout/10)
	defer cancel()
	snapshot, _ := fetchSnapshot(ctx, conn, &answer.Tick)
	printNotes(cmd, notesOn(snapshot, file)...)
	return answer, nil
}

// printPlanJSON prints the plan. With extra demand, it has one more field: what that demand adds.
func printPlanJSON(w io.Writer, answer *apiv1.PlanResponse) error {
	var document bytes.Buffer
	if err := printJSON(&document, answer.GetPlan()); err != nil {
		return err
	}
	if answer.GetBaseline() != nil {
		fields := map[string]any{}
		if err := json.Unmarshal(document.Bytes(), &fields); err != nil {
			return err
		}
		fields["extra"] = whatif.ExtraOf(answer)
		document.Reset()
		if err := printJSON(&document, fields); err != nil {
			return err
		}
	}
	_, err := w.Write(render.CleanJSON(document.Bytes()))
	return err
}
