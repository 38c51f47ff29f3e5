package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/render/display"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Read a config, print what it means, and warn of likely mistakes",
		Long: "Read Ray's cluster YAML or JSON, or a RayCluster, RayJob or RayService manifest, and print what it means.\n" +
			"It needs no cloud or cluster. Warnings go to standard error, and a file that is refused gives exit status 2.",
		Example: "  tickscale check cluster.yaml\n  kubectl get raycluster NAME -o yaml | tickscale check /dev/stdin --output json",
		Args:    operands,
	}
	output := addOutputFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "exit with status 2 if there is a warning")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := config.Load(args[0])
		if err == nil {
			err = app.CheckOffline(file).Refusal
		}
		if err != nil {
			return badInput(err)
		}
		if output.isJSON() {
			err = printJSON(cmd.OutOrStdout(), file.Summary())
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), describeConfig(file))
		}
		printNotes(cmd, file.WarningLines()...)
		if err == nil && *strict && len(file.Warnings) > 0 {
			return badInputf("%s has warnings, and --strict allows none", file.Name)
		}
		return err
	}
	return cmd
}

// describeConfig ends with a note if the file is good for planning only.
func describeConfig(file *config.File) string {
	var note string
	_, err := app.FindProvider(file)
	if lacking, ok := errors.AsType[*config.Error](err); ok {
		note = "For `tickscale up`, " + lacking.Message + "."
	}
	return display.Config(file, note)
}
