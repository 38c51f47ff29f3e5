package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Request says why a request or a gang waits.
type Request struct {
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
	// Label is how its user knows the work, or else its id.
	Label       string   `json:"label,omitempty"`
	Description string   `json:"description"`
	Count       int64    `json:"count,string"`
	Unmet       int64    `json:"unmet,string"`
	Cause       string   `json:"cause,omitempty"`
	Reasons     []string `json:"reasons"`
}

func (e *explainer) request(wait *status.Wait) Request {
	request := Request{Name: wait.Name, ID: wait.ID(), Description: wait.Describe(), Count: wait.Count}
	request.Label = status.WaitLabel(wait.ID(), wait.WorkName(), wait.Owner())
	if unmet, cause, reason := wait.Blocked(e.snapshot); unmet > 0 {
		request.Unmet, request.Cause = unmet, cause.String()
		request.Reasons = append(request.Reasons, fmt.Sprintf("%d unmet as %s: %s", unmet, cause, reason))
	}
	request.Reasons = append(request.Reasons, e.served(wait)...)
	if len(request.Reasons) == 0 {
		request.Reasons = []string{e.unplaced()}
	}
	return request
}

func (e *explainer) unplaced() string {
	if e.plan == nil {
		return "no config is loaded, so nothing is planned"
	}
	return "needs no new node"
}

// spread is pieces of one request on some nodes.
type spread struct {
	pieces int64
	nodes  []string
	seen   map[string]bool
}

func (s *spread) add(placement *apiv1.Placement) {
	s.pieces += placement.GetCount()
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	if !s.seen[placement.GetNode()] {
		s.seen[placement.GetNode()] = true
		s.nodes = append(s.nodes, placement.GetNode())
	}
}

// served says where the plan puts the pieces that it serves.
func (e *explainer) served(wait *status.Wait) (reasons []string) {
	var running, pending, bought spread
	for _, placement := range e.placements[wait.Name] {
		switch node := e.nodes[placement.GetNode()]; {
		case node == nil:
			bought.add(placement)
		case status.Pending(node):
			pending.add(placement)
		default:
			running.add(placement)
		}
	}
	if running.pieces > 0 {
		reason := fmt.Sprintf("room for %d on %s (%s)", running.pieces, render.Plural(len(running.nodes), "running node"), render.List(running.nodes, 3))
		if !wait.Standing() && wait.Request.GetReplaces() == "" {
			reason += "; placing work is up to the framework"
		}
		reasons = append(reasons, reason)
	}
	if pending.pieces > 0 {
		reasons = append(reasons, fmt.Sprintf("room for %d on %s still starting (%s)", pending.pieces, render.Plural(len(pending.nodes), "node"), render.List(pending.nodes, 3)))
	}
	if bought.pieces > 0 {
		reason := fmt.Sprintf("room for %d needs %s (%s)", bought.pieces, render.Plural(len(bought.nodes), "new node"), render.List(newTypes(bought.nodes), 3))
		if held := e.held(); held != "" {
			reason += ", but " + held
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

// newTypes returns the types in names of the form new/TYPE/i.
func newTypes(nodes []string) (types []string) {
	for _, node := range nodes {
		name := strings.TrimPrefix(node[:max(0, strings.LastIndexByte(node, '/'))], "new/")
		if !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	return types
}
