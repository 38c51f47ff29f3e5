package cli

import (
	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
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
		if err == nil && file.Provider.Type == config.ProviderAWS {
			err = userdata.Check(file)
		}
		if err != nil {
			return badInput(err)
		}
		if output.isJSON() {
			err = printJSON(cmd.OutOrStdout(), file.Summary())
		} else {
			err = file.Describe(cmd.OutOrStdout())
		}
		printNotes(cmd, file.WarningLines()...)
		if err == nil && *strict && len(file.Warnings) > 0 {
			return badInputf("%s has warnings, and --strict allows none", file.Name)
		}
		return err
	}
	return cmd
}
