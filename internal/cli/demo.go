package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a simulated cluster grow and shrink",
		Long: "Demo runs the services on a simulated cloud with simulated work, and shows a burst, a stock-out with fallback,\n" +
			"and the way back to zero. It takes about half a minute, buys nothing, opens no port and writes no file.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
			return app.RunDemo(cmd.Context(), cmd.OutOrStdout(), log)
		},
	}
}
