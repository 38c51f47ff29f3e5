package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variableOf names the variable that stands in for a flag.
func variableOf(flag string) string {
	return "TICKSCALE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// completeFlags fills the flags that were not given from their variables, and then checks the command's rules on flags.
func completeFlags(cmd *cobra.Command) error {
	var errs []error
	overruled := ruledOutByFlags(cmd)
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		value := os.Getenv(variableOf(f.Name))
		if f.Changed || overruled[f.Name] || value == "" || len(f.Annotations[cobra.FlagSetByCobraAnnotation]) > 0 {
			return
		}
		if err := cmd.Flags().Set(f.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", variableOf(f.Name), err))
		}
	})
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	return errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// ruledOutByFlags finds the flags that exclude one on the command line, as --token does --token-file.
// Their variables give way.
func ruledOutByFlags(cmd *cobra.Command) map[string]bool {
	const exclusiveGroups = "cobra_annotation_mutually_exclusive"
	names := map[string]bool{}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		for name := range strings.FieldsSeq(strings.Join(f.Annotations[exclusiveGroups], " ")) {
			names[name] = true
		}
	})
	return names
}
