package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/backupfile"
)

const backupTimeout = 2 * time.Minute

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the ledger of a running tickscale to a file",
		Long: `Saves the ledger as it stands at one moment, while tickscale goes on working.
FILE may be - for standard output. An earlier backup at FILE is replaced; any other file is not.`,
		Args: operands,
	}
	remote := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withLedger(cmd, remote, func(ctx context.Context, service internalv1.LedgerServiceClient) error {
			resp, err := service.Backup(ctx, &internalv1.BackupRequest{})
			if err != nil {
				return fmt.Errorf("backup: %w", err)
			}
			return saveBackup(cmd.OutOrStdout(), args[0], resp.GetLedger())
		})
	}
	return cmd
}

func saveBackup(stdout io.Writer, path string, ledger *internalv1.Ledger) error {
	if path == "-" {
		if file, ok := stdout.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return badInputf("a backup is binary; name a file, or redirect standard output")
		}
		return backupfile.Write(stdout, ledger)
	}
	if err := backupfile.Save(path, ledger); errors.Is(err, backupfile.ErrOtherFile) || errors.Is(err, fs.ErrNotExist) {
		return badInputf("%s: %w", path, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	_, err := fmt.Fprintf(stdout, "Saved the ledger to %s. Instances: %d.\n", path, len(ledger.GetInstances()))
	return err
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Merge a backup into the ledger of a running tickscale",
		Long: `Brings back the pause, protections, counters and the instances that the running ledger lacks or has
only adopted. What the running ledger knows better stays, and so does its config. The backup may come
from either kind of store. FILE may be - for standard input.`,
		Args: operands,
	}
	remote := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ledger, err := readBackup(cmd.InOrStdin(), args[0])
		if err != nil {
			return badInput(err)
		}
		return withLedger(cmd, remote, func(ctx context.Context, service internalv1.LedgerServiceClient) error {
			resp, err := service.Restore(ctx, &internalv1.RestoreRequest{Ledger: ledger})
			if err != nil {
				return fmt.Errorf("restore %s: %w", args[0], err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored at tick %d. Instances taken from the backup: %d of %d.\n",
				resp.GetTick(), resp.GetRestored(), len(ledger.GetInstances()))
			if err == nil && ledger.GetMeta().GetPaused() {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "Scaling is paused, as it was in the backup; `tickscale resume` lifts that.")
			}
			return err
		})
	}
	return cmd
}

func readBackup(source io.Reader, path string) (*internalv1.Ledger, error) {
	if path == "-" {
		path = "standard input"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	ledger, err := backupfile.Read(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return ledger, nil
}

func withLedger(cmd *cobra.Command, remote *clientFlags, use func(context.Context, internalv1.LedgerServiceClient) error) error {
	conn, err := remote.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), backupTimeout)
	defer cancel()
	return use(ctx, internalv1.NewLedgerServiceClient(conn))
}
