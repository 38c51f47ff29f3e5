package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

type statusCommand struct {
	output     outputFlag
	all, watch bool
	interval   time.Duration
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show nodes, usage, waiting work, price and warnings",
		Long: `Show the cluster now: nodes by type and state, usage, waiting work, resting types, price and warnings.

Long lists are cut to fit the terminal; --all shows them whole. With --watch and --output json, each status is one line.`,
		Args: cobra.NoArgs,
	}
	server := addClientFlags(cmd)
	c := &statusCommand{output: addOutputFlag(cmd)}
	cmd.Flags().BoolVar(&c.all, "all", false, "do not cut lists and messages to fit the terminal")
	cmd.Flags().BoolVarP(&c.watch, "watch", "w", false, "keep showing the newest status until interrupted")
	cmd.Flags().DurationVar(&c.interval, "interval", time.Second, "time between updates, with --watch")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if c.interval <= 0 {
			return badInputf("--interval must be above 0, not %v", c.interval)
		}
		conn, err := server.dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		snapshot, err := fetchSnapshot(cmd.Context(), conn, nil)
		switch {
		case err != nil:
			return err
		case c.watch:
			return c.follow(cmd, conn, snapshot)
		case c.output.isJSON():
			return printJSON(cmd.OutOrStdout(), status.Summarize(snapshot))
		}
		_, err = io.WriteString(cmd.OutOrStdout(), display.Status(status.Summarize(snapshot), c.layout(cmd.OutOrStdout())))
		return err
	}
	return cmd
}

// terminalSize returns zeros if w is not a terminal.
func terminalSize(w io.Writer) (columns, rows int) {
	if file, ok := w.(*os.File); ok {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil {
			return cmp.Or(columns, 80), cmp.Or(rows, 24)
		}
	}
	return 0, 0
}

func (c *statusCommand) layout(w io.Writer) display.Layout {
	columns, rows := terminalSize(w)
	return display.Layout{Columns: columns, Rows: max(rows-1, 0), All: c.all} // the last row is the prompt's
}

// follow shows the newest snapshot at each interval, and says so when none comes.
func (c *statusCommand) follow(cmd *cobra.Command, conn grpc.ClientConnInterface, shown *apiv1.Snapshot) error {
	const patience = 5 * time.Second
	follower := client.New(conn, client.WithLogger(slog.New(slog.DiscardHandler))).NewFollower()
	group, ctx := errgroup.WithContext(cmd.Context())
	group.Go(func() error { return follower.Run(ctx) })
	group.Go(func() error {
		ticker := time.NewTicker(c.interval)
		defer ticker.Stop()
		for changed, arrived := true, time.Now(); ; {
			var err error
			if silence := time.Since(arrived); changed {
				err = c.frame(cmd.OutOrStdout(), shown, "")
			} else if silence > patience {
				err = c.outage(cmd, shown, "OUT OF DATE: no snapshot for "+render.Duration(silence)+"; reconnecting.\n")
			}
			if err != nil || !waitForTick(ctx, ticker) {
				return err
			}
			latest, _ := follower.Latest()
			if changed = latest != nil && latest != shown; changed {
				shown, arrived = latest, time.Now()
			}
		}
	})
	return group.Wait()
}

func waitForTick(ctx context.Context, ticker *time.Ticker) bool {
	select {
	case <-ticker.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// outage puts a notice above the old status in a terminal. A pipe gets no status twice.
func (c *statusCommand) outage(cmd *cobra.Command, snapshot *apiv1.Snapshot, notice string) error {
	if _, rows := terminalSize(cmd.OutOrStdout()); rows > 0 && !c.output.isJSON() {
		return c.frame(cmd.OutOrStdout(), snapshot, notice)
	}
	_, err := io.WriteString(cmd.ErrOrStderr(), notice)
	return err
}

func (c *statusCommand) frame(w io.Writer, snapshot *apiv1.Snapshot, notice string) error {
	summary := status.Summarize(snapshot)
	if c.output.isJSON() {
		return printJSONLine(w, summary)
	}
	layout := c.layout(w)
	text := notice + display.Status(summary, layout)
	if layout.Rows > 0 {
		text = render.Redraw(text, layout.Rows)
	} else {
		text += strings.Repeat("-", 40) + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

func printJSONLine(w io.Writer, value any) error {
	var document, line bytes.Buffer
	if err := printJSON(&document, value); err != nil {
		return err
	}
	if err := json.Compact(&line, document.Bytes()); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, line.String())
	return err
}
