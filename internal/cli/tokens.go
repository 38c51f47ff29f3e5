package cli

import (
	"fmt"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/rpc"
)

func newTokensCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tokens DIR",
		Short: "Create random tokens and an access file that knows them",
		Long: `Tokens writes one token for each right into DIR, and an access file with their digests.
Tokens that are there already stay as they are.`,
		Args: operands,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := rpc.CreateTokens(args[0]); err != nil {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintf(table, "%s\tfor a server's --access-file\n", filepath.Join(args[0], rpc.AccessFileName))
			for _, role := range rpc.Roles() {
				fmt.Fprintf(table, "%s\tfor a caller's --token-file; rights: %s\n", filepath.Join(args[0], role.Name+".token"), role.Rights)
			}
			return table.Flush()
		},
	}
}
