package cli

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/render/display"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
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
	output, offerings := addOutputFlag(cmd), addOfferingsFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "exit with status 2 if there is a warning")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := catalog.LoadConfig(args[0], *offerings)
		if err != nil {
			return badInput(err)
		}
		findings := app.CheckOffline(file)
		file.Warnings = append(file.Warnings, findings.Warnings...)
		summary := catalog.WithGuessWarnings(file).Summary()
		if findings.Refusal != nil {
			return badInput(findings.Refusal)
		}
		summary.Provider.Route = findings.Route
		if output.isJSON() {
			err = printJSON(cmd.OutOrStdout(), summary)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), describeConfig(file, findings))
		}
		printNotes(cmd, catalog.Notes(file)...)
		if err == nil && *strict && len(summary.Warnings) > 0 {
			return badInputf("%s has warnings, and --strict allows none", file.Name)
		}
		return err
	}
	return cmd
}

// describeConfig ends with what launches the workers, and with a note if the file is good for planning only.
func describeConfig(file *config.File, findings provider.Findings) string {
	var notes []string
	if findings.Route != "" {
		notes = append(notes, "Workers are launched by "+findings.Route+".")
	}
	_, err := app.FindProvider(file)
	if lacking, ok := errors.AsType[*config.Error](cmp.Or(err, findings.Obstacle)); ok {
		notes = append(notes, "For `tickscale up`, "+lacking.Message+".")
	}
	return display.Config(file, strings.Join(notes, " "))
}
