package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/rpc/validate"
	"github.com/tickscale/tickscale/internal/sim/stepper"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const longestStepLine = 256 << 20

func newStepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "step --config FILE",
		Short: "Run the autoscaler on your own clock, over standard input and output",
		Long: `Runs the real ledger, planner and launch rules with no store, port or provider, for a simulator of your own.
For each line of JSON on standard input it writes one, and it exits at the input's end. The lines are the API's
StepInput and StepOutput; docs/simulate.md describes them.`,
		Example: `  echo '{"time": "2025-01-01T00:00:00Z", "list": {}, "report": {"source": "me", "nodes": {},
    "demand": {"demand": [{"resources": {"CPU": 1}}]}}}' | jq -c | tickscale step --config cluster.yaml`,
		Args: cobra.NoArgs,
	}
	path := cmd.Flags().String("config", "", "the cluster's config `FILE`")
	offerings := addOfferingsFlag(cmd)
	_ = cmd.MarkFlagRequired("config") // fails only for a flag that is missing
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := catalog.LoadConfig(*path, *offerings)
		if err != nil {
			return badInput(err)
		}
		printNotes(cmd, catalog.Notes(file)...)
		done := make(chan error, 1)
		go func() { done <- runSteps(file, cmd.InOrStdin(), cmd.OutOrStdout()) }()
		select {
		case err := <-done:
			return err
		case <-cmd.Context().Done(): // a read of standard input cannot be cancelled, and ends with the process
			return errors.New("interrupted")
		}
	}
	return cmd
}

func runSteps(file *config.File, in io.Reader, out io.Writer) error {
	s, lines, number := stepper.New(file.Config), bufio.NewScanner(in), 1
	lines.Buffer(nil, longestStepLine)
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		reply, err := step(s, file, lines.Bytes())
		if err != nil {
			return badInput(fmt.Errorf("line %d: %w", number, err))
		}
		if _, err := out.Write(append(reply, '\n')); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return badInput(fmt.Errorf("line %d: %w", number, err))
	}
	return nil
}

func step(s *stepper.Stepper, file *config.File, line []byte) ([]byte, error) {
	in := &apiv1.StepInput{}
	if err := protojson.Unmarshal(line, in); err != nil {
		return nil, err
	}
	if err := (validate.Validator{}).Validate(in); err != nil {
		return nil, err
	}
	did, err := s.Step(stepper.Input{Time: in.GetTime().AsTime(), Results: in.GetResults(), Report: in.GetReport(), List: in.GetList()})
	if err != nil {
		return nil, err
	}
	out := &apiv1.StepOutput{Launch: did.Launch, Terminate: did.Terminate}
	for _, launch := range out.GetLaunch() {
		launch.NodeConfigJson = file.Launch[launch.GetNodeType()].NodeConfigJSON
		launch.Listing = policy.Offering{Type: launch.GetNodeType(), Name: launch.GetOffering()}.Listing(file.Config)
	}
	for _, node := range did.Drain {
		out.Drain = append(out.Drain, &apiv1.StepDrain{NodeId: node.GetId(), FrameworkId: node.GetFrameworkId(), Drain: node.GetInstance().GetDrain()})
	}
	if !did.Wake.IsZero() {
		out.Wake = timestamppb.New(did.Wake)
	}
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(out)
}
