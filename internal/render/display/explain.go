package display

import (
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/inspect/explain"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
)

// Explanation lays out a report, wrapped to the columns unless those are 0, with at most so many entries a section.
func Explanation(report *explain.Report, columns, entries int) string {
	page := render.NewPage(columns)
	for _, notice := range report.Notices {
		page.Text(0, "%s", notice)
	}
	lines := func(depth int, texts []string) {
		for _, text := range texts {
			page.Text(depth, "%s", text)
		}
	}
	section(page, "Requests", report.Requests, entries, func(r explain.Request) {
		name := r.Name
		if r.Label != "" {
			name += " (" + r.Label + ")"
		}
		if policy.ListOf(r.Name) == policy.Gangs {
			page.Text(1, "%s: %s", name, r.Description)
		} else {
			page.Text(1, "%s: %d x {%s}", name, r.Count, r.Description)
		}
		lines(2, r.Reasons)
	})
	section(page, "Work", report.Work, entries, func(w explain.Work) {
		page.Text(1, "%s: %d x {%s} on %s", w.Label, w.Count, w.Description, render.List(w.Nodes, 3))
		lines(2, w.Facts)
	})
	section(page, "Node types", report.Types, entries, func(t explain.Type) {
		page.Text(1, "%s", TypeLabel(t.Name))
		lines(2, t.Facts)
	})
	section(page, "Nodes", report.Nodes, entries, func(n explain.Node) {
		page.Text(1, "%s (%s, %s) %s", n.ID, TypeLabel(n.NodeType), n.State, n.Reason)
		lines(2, n.Facts)
	})
	section(page, "Launches", report.Launches, entries, func(l explain.Launch) {
		when := "decided"
		if l.Tick == report.Tick {
			when = "planned now,"
		}
		page.Text(1, "%d %s, %s on tick %d: %s", l.Count, l.Title, when, l.Tick, l.Reason)
		// A node that is explained alone has the comparison of its launch among its facts.
		told := len(report.Nodes) == 1 && l.Tick != report.Tick &&
			slices.ContainsFunc(report.Nodes[0].Facts, func(fact string) bool { return strings.HasSuffix(fact, ": "+l.Comparison) })
		if l.Comparison != "" && !told {
			page.Text(2, "%s", l.Comparison)
		}
	})
	if len(report.Requests)+len(report.Work)+len(report.Types)+len(report.Nodes)+len(report.Launches) == 0 {
		page.Heading("No work waits and no node is up at tick %d.", report.Tick)
	}
	section(page, "Controls", report.Controls, entries, func(line string) { page.Text(1, "%s", line) })
	return page.String()
}

func section[T any](page *render.Page, title string, items []T, entries int, write func(T)) {
	if len(items) == 0 {
		return
	}
	page.Heading("%s", title)
	for _, item := range items[:min(len(items), entries)] {
		write(item)
	}
	if len(items) > entries {
		page.Text(1, "… and %d more; name one, or add --all", len(items)-entries)
	}
}
