package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tickscale/tickscale/internal/app"
)

var updateReference = flag.Bool("update-reference", false, "rewrite the generated part of docs/cli.md")

const (
	referencePath   = "../../docs/cli.md"
	referenceMarker = "<!-- The rest is generated: go test ./internal/cli -run TestReference -update-reference -->\n"
)

func TestReferenceMatchesTheCommands(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	written, generated, _ := strings.Cut(string(page), referenceMarker)
	switch want := reference(); {
	case *updateReference:
		if err := os.WriteFile(referencePath, []byte(written+referenceMarker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	case generated != want:
		t.Error("docs/cli.md is out of date; run: go test ./internal/cli -run TestReference -update-reference")
	}
}

// flagGroup is flags that several commands share, and that the page lists once.
type flagGroup struct {
	title string
	add   func(*cobra.Command)
}

var flagGroups = []flagGroup{
	{"Client flags", func(cmd *cobra.Command) { addClientFlags(cmd) }},
	{"Server flags", func(cmd *cobra.Command) { addServerFlags(cmd, defaultAddress, defaultHTTPAddress) }},
	{"Store flags", func(cmd *cobra.Command) { addStoreFlags(cmd, new(app.StoreOptions)) }},
	{"Provider flags", func(cmd *cobra.Command) { addProviderFlags(cmd, new(app.ProviderOptions)) }},
	{"Ray flags", func(cmd *cobra.Command) { addRayFlags(cmd, new(app.RayOptions)) }},
}

func (g flagGroup) command() *cobra.Command {
	cmd := &cobra.Command{}
	g.add(cmd)
	return cmd
}

func (g flagGroup) takenBy(cmd *cobra.Command) bool {
	all := true
	g.command().Flags().VisitAll(func(f *pflag.Flag) { all = all && cmd.Flags().Lookup(f.Name) != nil })
	return all
}

func reference() string {
	commands := slices.DeleteFunc(allCommands(newRootCommand("")), func(cmd *cobra.Command) bool { return !cmd.Runnable() })
	var page strings.Builder
	page.WriteString("\n## Commands\n\n| Command | Does |\n|---|---|\n")
	for _, cmd := range commands {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s. |\n", shortPath(cmd), anchor(shortPath(cmd)), cmd.Short)
	}
	for _, cmd := range commands {
		describeCommand(&page, cmd)
	}
	page.WriteString("\n## Shared flags\n")
	for _, group := range flagGroups {
		fmt.Fprintf(&page, "\n### %s\n%s", group.title, flagTable(flagRows(group.command())))
	}
	return page.String()
}

func describeCommand(page *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintf(page, "\n### %s\n\n```\n%s\n```\n", shortPath(cmd), cmd.UseLine())
	if cmd.Long != "" {
		// Help indents a sample by two spaces, and Markdown wants four.
		fmt.Fprintf(page, "\n%s\n", strings.ReplaceAll(cmd.Long, "\n  ", "\n    "))
	}
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
	}
	rows := flagRows(cmd)
	var links []string
	for _, group := range flagGroups {
		if group.takenBy(cmd) {
			// A command that changes a shared flag's default or meaning keeps that row.
			shared := flagRows(group.command())
			rows = slices.DeleteFunc(rows, func(row string) bool { return slices.Contains(shared, row) })
			links = append(links, fmt.Sprintf("[%s](#%s)", group.title, anchor(group.title)))
		}
	}
	page.WriteString(flagTable(rows))
	if len(links) > 0 {
		fmt.Fprintf(page, "\nAlso: %s.\n", strings.Join(links, ", "))
	}
}

func flagRows(cmd *cobra.Command) (rows []string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name, initial := strings.TrimSpace("--"+f.Name+" "+value), ""
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			initial = "`" + f.DefValue + "`"
		}
		escape := strings.NewReplacer("|", `\|`, "*", `\*`).Replace
		if !f.Hidden {
			rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", escape(name), initial, escape(usage)))
		}
	})
	return rows
}

func flagTable(rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	return "\n| Flag | Default | Meaning |\n|---|---|---|\n" + strings.Join(rows, "")
}

func shortPath(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), "tickscale ") }
func anchor(title string) string          { return strings.ToLower(strings.ReplaceAll(title, " ", "-")) }
