package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const nodeNamesHelp = `
A node is named by its id, its machine's id or the framework's id for it; "tickscale explain" lists them.
If one of the nodes cannot be changed, none is. The change outlives a restart.`

const longestDeadline = 365 * 24 * time.Hour

// acknowledgement is the response to an operator's change.
type acknowledgement interface {
	proto.Message
	GetTick() uint64
}

// operation makes one change, and says what holds once it is stored.
type operation func(ctx context.Context, state apiv1.StateServiceClient, nodes []string) (acknowledgement, string, error)

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pause", Args: cobra.NoArgs,
		Short: "Stop launching and ending nodes",
		Long:  `Stop all launches and terminations until "tickscale resume". No time-out runs meanwhile. The pause outlives a restart.`,
	}
	reason := cmd.Flags().String("reason", "", "`TEXT` for status to show")
	return operate(cmd, func(ctx context.Context, state apiv1.StateServiceClient, _ []string) (acknowledgement, string, error) {
		response, err := state.Pause(ctx, &apiv1.PauseRequest{Reason: strings.ToValidUTF8(*reason, "\uFFFD")})
		return response, "scaling is paused", err
	})
}

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resume", Args: cobra.NoArgs, Short: "Launch and end nodes again after a pause"}
	return operate(cmd, func(ctx context.Context, state apiv1.StateServiceClient, _ []string) (acknowledgement, string, error) {
		response, err := state.Pause(ctx, &apiv1.PauseRequest{Resume: true})
		return response, "scaling has resumed", err
	})
}

func newProtectCommand() *cobra.Command {
	cmd := nodeCommand("protect", "Keep nodes from being ended", "Keep nodes from being ended, however idle they are and whatever the limits.")
	return operate(cmd, func(ctx context.Context, state apiv1.StateServiceClient, nodes []string) (acknowledgement, string, error) {
		response, err := state.Protect(ctx, &apiv1.ProtectRequest{NodeIds: nodes})
		return response, "protected " + render.List(nodes, 5), err
	})
}

func newUnprotectCommand() *cobra.Command {
	cmd := nodeCommand("unprotect", "Let protected nodes be ended again", "Let protected nodes be ended again.")
	return operate(cmd, func(ctx context.Context, state apiv1.StateServiceClient, nodes []string) (acknowledgement, string, error) {
		response, err := state.Protect(ctx, &apiv1.ProtectRequest{NodeIds: nodes, Unprotect: true})
		return response, "unprotected " + render.List(nodes, 5), err
	})
}

func newRetireCommand() *cobra.Command {
	cmd := nodeCommand("retire", "Drain nodes, busy or not, and end them",
		`Empty nodes and end them, as the disruption budget allows. Room for a node's work is bought first, and then the node is
drained. Work that can be moved is moved, and the rest has until the deadline to finish. The command lists both kinds.
Until a node's drain begins, "tickscale protect" takes this back.`)
	cmd.Example = "  tickscale retire gpu-7f3a --deadline 10m"
	deadline := cmd.Flags().Duration("deadline", 0, "how long the work on each node has, once its turn has come (default: timeouts.drain)")
	return operate(cmd, func(ctx context.Context, state apiv1.StateServiceClient, nodes []string) (acknowledgement, string, error) {
		request := &apiv1.RetireRequest{NodeIds: nodes}
		if cmd.Flags().Changed("deadline") {
			if *deadline < 0 || *deadline > longestDeadline {
				return nil, "", badInput(fmt.Errorf("--deadline is %v; it must be from 0 to a year", *deadline))
			}
			request.Deadline = durationpb.New(*deadline)
		}
		response, err := state.Retire(ctx, request)
		return response, "retiring " + render.List(nodes, 5), err
	})
}

func nodeCommand(name, short, long string) *cobra.Command {
	return &cobra.Command{Use: name + " NODE...", Args: operands, Short: short, Long: long + "\n" + nodeNamesHelp}
}

func operate(cmd *cobra.Command, change operation) *cobra.Command {
	server, output := addClientFlags(cmd), addOutputFlag(cmd)
	cmd.ValidArgsFunction = completeNodes(server)
	if takesNone := cmd.Args(cmd, nil) == nil; takesNone {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, nodes []string) error {
		conn, err := server.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), operatorTimeout)
		defer cancel()
		response, outcome, err := change(ctx, apiv1.NewStateServiceClient(conn), nodes)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", cmd.Name(), err)
		case output.isJSON():
			return printJSON(cmd.OutOrStdout(), response)
		}
		text := fmt.Sprintf("tick %d: %s\n", response.GetTick(), render.Clean(outcome))
		if retired, ok := response.(*apiv1.RetireResponse); ok {
			text += display.Retirement(retired.GetNodes())
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}

// completeNodes offers the live workers to the shell, or nothing if the server does not answer soon.
func completeNodes(server *clientFlags) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		_ = completeFlags(cmd) // the command reports a bad variable when it runs
		conn, err := server.dial()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer conn.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), operatorTimeout/10)
		defer cancel()
		snapshot, _ := fetchSnapshot(ctx, conn, nil)
		for _, node := range snapshot.GetNodes() {
			if node.GetInstance() != nil && !status.Ended(node) && strings.HasPrefix(node.GetId(), prefix) {
				ids = append(ids, cobra.CompletionWithDesc(render.Clean(node.GetId()), render.Clean(node.GetNodeType())))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
