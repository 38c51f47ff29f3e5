package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// historyTimeout bounds a call that may read months of history.
const historyTimeout = 10 * time.Minute

func newEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events [NAME]",
		Short: "List what happened, and why",
		Long: `List transitions, decisions, operators' actions, config changes, warnings, and changes in why work waits.

A NAME picks the events about a node (by any of its names, also once it is gone), a node type, a request or a job.
They are then listed from the first record, unless --since is given. With --output json, each event is one line.`,
		Example: `  tickscale events --since 02:30 --until 03:30
  tickscale events gpu-3f9a1c
  tickscale events --follow`,
		Args: cobra.MaximumNArgs(1),
	}
	server, output, window := addClientFlags(cmd), addOutputFlag(cmd), addPeriodFlags(cmd, "1d")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on with new events until interrupted")
	cmd.ValidArgsFunction = completeNodes(server)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		period, err := window.period(cmd)
		if err != nil {
			return err
		}
		req := &apiv1.ListEventsRequest{Period: period, Follow: *follow}
		if len(names) > 0 {
			if req.Name = names[0]; !cmd.Flags().Changed("since") {
				period.Since = nil
			}
		}
		conn, err := server.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		p := &eventPrinter{cmd: cmd, json: output.isJSON(), req: req}
		return p.run(apiv1.NewHistoryServiceClient(conn))
	}
	return cmd
}

type eventPrinter struct {
	cmd   *cobra.Command
	json  bool
	req   *apiv1.ListEventsRequest
	found bool
}

func (p *eventPrinter) run(history apiv1.HistoryServiceClient) error {
	ctx, follow := p.cmd.Context(), p.req.GetFollow()
	p.req.Follow = false
	if err := listEvents(ctx, history, p.req, p.print); err != nil {
		return err
	}
	if !follow {
		if !p.found {
			printNotes(p.cmd, "The history has no such event in this period.")
		}
		return nil
	}
	// The server has answered once, so from here on an outage is waited out.
	for p.req.Follow = true; ; {
		err := listEvents(ctx, history, p.req, p.print)
		if interrupted := errors.Is(ctx.Err(), context.Canceled); interrupted {
			return nil
		}
		if code := status.Code(err); code != codes.Unavailable && code != codes.FailedPrecondition {
			return err
		}
		printNotes(p.cmd, "The history does not answer; trying again.")
		wait.For(ctx, 3*time.Second)
	}
}

// print also moves the request on, so that a later call repeats nothing.
func (p *eventPrinter) print(response *apiv1.ListEventsResponse) error {
	if response.GetWarning() != "" {
		printNotes(p.cmd, "The newest events are missing, because "+response.GetWarning()+".")
	}
	for _, event := range response.GetEvents() {
		p.req.Period.Since = timestamppb.New(event.GetTime().AsTime().Add(1))
		p.found = p.found || p.req.GetName() == "" || event.GetKind() != apiv1.Event_GAP
		line := display.EventLine(event)
		if p.json {
			data, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(event)
			var compact bytes.Buffer
			if err := cmp.Or(err, json.Compact(&compact, data)); err != nil {
				return err
			}
			line = string(render.CleanJSON(compact.Bytes())) + "\n"
		}
		if _, err := io.WriteString(p.cmd.OutOrStdout(), line); err != nil {
			return err
		}
	}
	return nil
}

func listEvents(ctx context.Context, history apiv1.HistoryServiceClient, req *apiv1.ListEventsRequest, use func(*apiv1.ListEventsResponse) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !req.GetFollow() {
		defer time.AfterFunc(historyTimeout, cancel).Stop()
	}
	stream, err := history.ListEvents(ctx, req)
	if err == nil {
		err = receiveAll(stream, use)
	}
	if err != nil {
		return fmt.Errorf("list the events: %w", err)
	}
	return nil
}

func receiveAll[T any](stream grpc.ServerStreamingClient[T], use func(*T) error) error {
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(response)
		}
		if err != nil {
			return err
		}
	}
}
