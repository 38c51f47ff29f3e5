// Package cli is tickscale's command line: its commands, their flags, and their exit statuses.
//
// A command turns flags into options, calls the package that does the work, and prints the result.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// commands lists every subcommand.
func commands() []*cobra.Command {
	return []*cobra.Command{
		// Run the services.
		newUpCommand(), newServeCommand(), newDemoCommand(),
		// Look at a cluster.
		newStatusCommand(), newExplainCommand(), newSnapshotCommand(), newHealthCommand(),
		// Look back.
		newCostCommand(), newEventsCommand(), newWorkloadCommand(), newCompareCommand(),
		// Try something out.
		newCheckCommand(), newOfferingsCommand(), newPlanCommand(), newSimulateCommand(), newStepCommand(), newConformanceCommand(),
		// Change a running cluster.
		newPauseCommand(), newResumeCommand(), newProtectCommand(), newUnprotectCommand(), newRetireCommand(),
		// Look after an installation.
		newBackupCommand(), newRestoreCommand(), newTokensCommand(), newVersionCommand(),
	}
}

// Main runs the process's command line and returns its exit status. version is empty except in a release.
func Main(version string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	return run(ctx, version, os.Args[1:], os.Stdout, os.Stderr)
}

func newRootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "tickscale",
		Short: "A cluster autoscaler for Ray and other frameworks",
		Long: `tickscale buys the cheapest nodes that waiting work needs, ends idle ones, and says why.

Every flag can also be set by a variable: --data-dir by TICKSCALE_DATA_DIR, and so on.
Exit status: 0 done, 1 failed, 2 bad input.`,
		Version:       buildVersion(version),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(commands()...)
	return root
}

// operands accepts the arguments that a command's usage line names: one FILE, say, or one or more of NODE...
func operands(cmd *cobra.Command, args []string) error {
	name, many := strings.CutSuffix(strings.Fields(cmd.Use)[1], "...")
	switch {
	case len(args) == 0:
		return fmt.Errorf("%s needs a %s", cmd.Name(), name)
	case len(args) > 1 && !many:
		return fmt.Errorf("%s takes one %s, but also got %q", cmd.Name(), name, args[1])
	}
	return nil
}

// run runs one command line and returns its exit status.
func run(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand(version)
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args when given nil
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	rejectUnknownSubcommands(root)
	rejectUnknownHelp(root)

	// cobra gives its complaints about arguments and flags no type, but it makes them all before a command runs.
	accepted := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := completeFlags(cmd)
		accepted = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitDone
	case !accepted:
		fmt.Fprintf(stderr, "tickscale: %s\nRun '%s --help' for usage.\n", printable(err.Error()), cmd.CommandPath())
		return exitBadInput
	default:
		fmt.Fprintf(stderr, "tickscale: %s\n", printable(errorText(err)))
		return exitStatus(err)
	}
}

// rejectUnknownSubcommands makes a group such as "serve" refuse a name that it lacks.
// cobra would print help and succeed.
func rejectUnknownSubcommands(root *cobra.Command) {
	for _, group := range root.Commands() {
		if group.Runnable() || !group.HasSubCommands() {
			continue
		}
		var names []string
		for _, sub := range group.Commands() {
			names = append(names, sub.Name())
		}
		group.FParseErrWhitelist.UnknownFlags = true // the wrong name is the better complaint
		group.Args = func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("%s needs one of %v", group.Name(), names)
			}
			return fmt.Errorf("%s needs one of %v, not %q", group.Name(), names, args[0])
		}
		group.Run = func(*cobra.Command, []string) {} // Args is only checked on a command that can run
	}
}

// rejectUnknownHelp does the same for "help NAME".
func rejectUnknownHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, args []string) error {
			_, _, err := root.Find(args)
			return err
		}
	}
}
