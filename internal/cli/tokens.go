package cli

import (
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/rpc/auth"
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
			if err := auth.CreateTokens(args[0]); err != nil {
				return err
			}
			rows := [][]string{{filepath.Join(args[0], auth.AccessFileName), "for a server's --access-file"}}
			for _, role := range auth.Roles() {
				use := "for a caller's --token-file; rights: " + role.Rights.String()
				rows = append(rows, []string{filepath.Join(args[0], role.Name+".token"), use})
			}
			page := render.NewPage(0)
			page.Table(make([]render.Column, 2), rows)
			_, err := io.WriteString(cmd.OutOrStdout(), page.String())
			return err
		},
	}
}
