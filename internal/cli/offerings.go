package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/render/display"
)

func newOfferingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offerings CONFIG",
		Short: "List what each node type may be bought as, with sizes and prices",
		Long: `Ask the config's provider what each node type expands to: instance types, markets and zones, with their sizes and
prices, the cheapest first. It launches nothing, and needs no running tickscale. Warnings go to standard error.

With --save, check, plan, simulate and step can use the same offerings and prices offline: give them --offerings.`,
		Example: `  tickscale offerings cluster.yaml
  tickscale offerings cluster.yaml --save offerings.json
  tickscale plan --config cluster.yaml --offerings offerings.json --demand 'GPU=1 x8'`,
		Args: operands,
	}
	var options app.ProviderOptions
	output, saved := addOutputFlag(cmd), addOfferingsFlag(cmd)
	all := cmd.Flags().Bool("all", false, "give each offering a row with its name, and cut no list")
	save := cmd.Flags().String("save", "", "also write the offerings to this `FILE`, for --offerings")
	cmd.MarkFlagsMutuallyExclusive("save", "offerings")
	addCredentialFlags(cmd, &options.Credentials, "provider-", "the remote provider")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := catalog.LoadConfig(args[0], *saved)
		if err != nil {
			return badInput(err)
		}
		if *saved == "" {
			if file, err = askAndSave(cmd, file, options, *save); err != nil {
				return err
			}
		}
		if listing := catalog.List(file); output.isJSON() {
			err = printJSON(cmd.OutOrStdout(), listing)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), display.Offerings(listing, *all))
		}
		printNotes(cmd, catalog.WithGuessWarnings(file).WarningLines()...)
		return err
	}
	return cmd
}

func addOfferingsFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("offerings", "", "use the offerings, sizes and prices in this `FILE` from \"tickscale offerings --save\"")
}

func askAndSave(cmd *cobra.Command, written *config.File, options app.ProviderOptions, path string) (*config.File, error) {
	file, err := app.AskProvider(cmd.Context(), written, options, slog.New(slog.DiscardHandler))
	if err != nil || path == "" {
		return file, err
	}
	switch err := catalog.Save(path, written, file, time.Now()); {
	case errors.Is(err, catalog.ErrOtherFile), errors.Is(err, fs.ErrNotExist):
		return nil, badInputf("--save %s: %w", path, err)
	case err != nil:
		return nil, fmt.Errorf("--save %s: %w", path, err)
	}
	return file, nil
}
