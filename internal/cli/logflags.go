package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/telemetry"
)

type logFlags struct{ level, format *choice }

func addLogFlags(cmd *cobra.Command) logFlags {
	return logFlags{
		level:  addChoiceFlag(cmd, "log-level", "", "the least level to log", "info", "debug", "warn", "error"),
		format: addChoiceFlag(cmd, "log-format", "", "format of the log", "text", "json"),
	}
}

// logger writes to the command's standard error.
func (f logFlags) logger(cmd *cobra.Command) *slog.Logger {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	options := &slog.HandlerOptions{Level: levels[f.level.value]}
	if f.format.value == "json" {
		return slog.New(telemetry.WithTraceIDs(slog.NewJSONHandler(cmd.ErrOrStderr(), options)))
	}
	return slog.New(telemetry.WithTraceIDs(slog.NewTextHandler(cmd.ErrOrStderr(), options)))
}
