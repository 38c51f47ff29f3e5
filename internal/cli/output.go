package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/render"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

// addChoiceFlag adds a flag whose default is the first allowed word.
func addChoiceFlag(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{value: allowed[0], allowed: allowed}
	cmd.Flags().VarP(c, name, shorthand, usage)
	// This fails only for a flag that is missing or has a completion already.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

type outputFlag struct{ *choice }

func addOutputFlag(cmd *cobra.Command) outputFlag {
	return outputFlag{addChoiceFlag(cmd, "output", "o", "format of the output", "text", "json")}
}

func (o outputFlag) isJSON() bool { return o.value == "json" }

// printNotes writes to standard error, so that the result stays fit for a script.
func printNotes(cmd *cobra.Command, notes ...string) {
	for _, note := range notes {
		cmd.PrintErrln(render.Clean(note))
	}
}

// printJSON writes indented JSON, the same bytes for the same value.
// A message keeps the field names of its .proto file.
func printJSON(w io.Writer, value any) error {
	if message, ok := value.(proto.Message); ok {
		data, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
		if err != nil {
			return err
		}
		value = json.RawMessage(data) // protojson varies its white space on purpose
	}
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(render.CleanJSON(document.Bytes()))
	return err
}
