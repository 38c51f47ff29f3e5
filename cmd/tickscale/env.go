package main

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
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		value := os.Getenv(variableOf(f.Name))
		if f.Changed || value == "" || len(f.Annotations[cobra.FlagSetByCobraAnnotation]) > 0 {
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
