package metrics

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/render/display"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// mostTiles bounds the nodes that are drawn at once; the filter reaches the rest.
	mostTiles = 3000
	mostBars  = 32
)

// nodeGroup is the nodes of one type that match the filter.
type nodeGroup struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	Tiles []tile `json:"tiles"`
}

// tile is one node as it is drawn. Shares are in percent.
type tile struct {
	ID string `json:"id"`
	// Look is one of busy, idle, pending, leaving and missing.
	Look string `json:"look"`
	Note string `json:"note"`
	// Work names what runs on it.
	Work    string `json:"work,omitempty"`
	Devices []int  `json:"devices,omitempty"`
	CPU     int    `json:"cpu,omitempty"`
}

func nodeGroups(snapshot *apiv1.Snapshot, filter string) []nodeGroup {
	config, words := snapshot.GetConfig(), strings.Fields(strings.ToLower(filter))
	byType := map[string][]*apiv1.Node{}
	for _, node := range snapshot.GetNodes() {
		if !status.Ended(node) && matches(config, node, words) {
			name := status.TypeName(config, node)
			byType[name] = append(byType[name], node)
		}
	}
	// The smallest groups are served first, so that a large one cannot crowd them out.
	names := slices.SortedFunc(maps.Keys(byType), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(byType[a]), len(byType[b])), cmp.Compare(a, b))
	})
	var groups []nodeGroup
	room := mostTiles
	for i, name := range names {
		nodes := byType[name]
		group := nodeGroup{Name: display.TypeLabel(name), Count: len(nodes), Tiles: []tile{}}
		for _, node := range nodes[:min(len(nodes), room/(len(names)-i))] {
			group.Tiles = append(group.Tiles, newTile(config, node))
		}
		room -= len(group.Tiles)
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b nodeGroup) int { return cmp.Compare(a.Name, b.Name) })
	return groups
}

// matches reports whether each word is part of one of a node's names, its state, a label or its work.
func matches(config *apiv1.Config, node *apiv1.Node, words []string) bool {
	if len(words) == 0 {
		return true
	}
	instance := node.GetInstance()
	about := []string{node.GetId(), policy.OfferingOf(node).String(), node.GetFrameworkId(), instance.GetMachineId(), instance.GetAddress(), look(node), note(node)}
	about = append(about, stateWords(node)...)
	for _, piece := range node.GetWork() {
		owner := piece.GetOwner()
		about = append(about, piece.GetName(), piece.GetPool(), owner.GetJob(), owner.GetJobName())
		for key, value := range owner.GetMetadata() {
			about = append(about, key+"="+value)
		}
	}
	for _, labels := range []map[string]string{policy.OfferingOf(node).Spec(config).GetLabels(), node.GetLabels()} {
		for key, value := range labels {
			about = append(about, key+"="+value)
		}
	}
	text := strings.ToLower(strings.Join(about, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// stateWords are the words that status, the API and the docs have for a node's state.
func stateWords(node *apiv1.Node) []string {
	state := policy.StateOf(node)
	words := []string{state.String(), render.Words(state)}
	if policy.Active(state) {
		words = append(words, "active")
	}
	if policy.Leaving(state) {
		words = append(words, "draining")
	}
	if policy.Pending(state) {
		words = append(words, "starting", "booting")
	}
	return words
}

func workName(piece *apiv1.Work) string {
	return cmp.Or(piece.GetName(), piece.GetPool(), piece.GetId())
}

// workNames lists the names of a node's work. The framework's own helpers are no one's work.
func workNames(node *apiv1.Node) string {
	var names []string
	for _, piece := range node.GetWork() {
		if piece.GetKind() != apiv1.Work_HELPER {
			names = append(names, workName(piece))
		}
	}
	slices.Sort(names)
	return render.List(slices.Compact(names), 3)
}

// describeWork has a line for each set of like pieces on a node.
func describeWork(node *apiv1.Node) []string {
	counts := map[string]int{}
	for _, piece := range node.GetWork() {
		text := workName(piece) + ": " + resources.Describe(piece.GetResources())
		if piece.GetKind() != apiv1.Work_UNSPECIFIED {
			text = render.Words(piece.GetKind()) + " " + text
		}
		if job := cmp.Or(piece.GetOwner().GetJobName(), piece.GetOwner().GetJob()); job != "" {
			text += ", of job " + job
		}
		counts[text]++
	}
	lines := []string{}
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		if counts[text] > 1 {
			text = fmt.Sprintf("%d × %s", counts[text], text)
		}
		lines = append(lines, text)
	}
	return lines
}

func newTile(config *apiv1.Config, node *apiv1.Node) tile {
	t := tile{ID: node.GetId(), Look: look(node), Note: note(node), Work: workNames(node)}
	total := status.Total(config, node)
	if total["CPU"] > 0 {
		t.CPU = percent(status.Used(node)["CPU"] / total["CPU"])
	}
	var device string
	for name, amount := range total {
		if amount > 0 && resources.IsDevice(name) && (device == "" || name < device) {
			device = name
		}
	}
	shares := status.DeviceShares(config, node, device)
	for _, share := range shares[:min(len(shares), mostBars)] {
		t.Devices = append(t.Devices, percent(share))
	}
	return t
}

func percent(share float64) int { return int(math.Round(100 * min(share, 1))) }

func look(node *apiv1.Node) string {
	switch {
	case node.GetMissing():
		return "missing"
	case status.Pending(node):
		return "pending"
	case policy.StateOf(node) != apiv1.Node_RUNNING:
		return "leaving"
	case status.Working(node):
		return "busy"
	default:
		return "idle"
	}
}

func note(node *apiv1.Node) string {
	text := look(node)
	if policy.StateOf(node) != apiv1.Node_RUNNING {
		text = render.Words(node.GetState())
	}
	for _, mark := range []struct {
		set  bool
		word string
	}{
		{node.GetHead(), "head"}, {node.GetUnmanaged() && !node.GetHead(), "unmanaged"}, {node.GetProtected(), "protected"},
		{node.GetDrifted(), "drifted"}, {node.GetInstance().GetRetiring(), "retiring"},
	} {
		if mark.set {
			text += ", " + mark.word
		}
	}
	return text
}
