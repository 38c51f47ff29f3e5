// Package view translates between Ray's messages and tickscale's, and decides what the bridge reports and does.
//
// It does no I/O and reads no clock: the time comes with each reply. Whatever Ray sends, nothing panics and the
// result passes the state-manager's checks. What cannot be translated is set aside by itself, with a reason.
package view

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// The limits of tickscale's API.
const (
	maxNameBytes  = 512
	maxValueBytes = 65536
	maxEntries    = 65536
	maxLabels     = 1024
	// maxRequests is for each of demand, gangs and minimum, which share a limit of 100,000.
	maxRequests = 30_000
)

// Reading is one reply of the GCS in tickscale's terms. It never changes.
type Reading struct {
	At      time.Time
	Session string
	// Nodes are sorted by id. One that has not changed is the same pointer as in the previous reading.
	Nodes []*Node
	// Demand is sorted by shape.
	Demand []Waiting
	// Gangs are in the order in which they were first seen.
	Gangs   []*Gang
	Minimum []Waiting
	// Fillers are the ids, in hex, of the bridge's own groups. The rest of the reading is as if they did not exist.
	Fillers []string
	// SetAside has a sentence for each thing that could not be translated, sorted.
	SetAside []string

	byID    map[string]*Node
	members int             // changes when a node joins or leaves
	holders map[string]bool // by shape: whether a live node could run it when empty
}

// Translate reads a reply that arrived at the given time. The previous reading of the same cluster, if there
// is one, saves work and keeps times and orders steady.
func Translate(state *ray.ClusterResourceState, now time.Time, previous *Reading) *Reading {
	if previous == nil {
		previous = &Reading{}
	}
	r := &Reading{At: now}
	if isName(state.GetClusterSessionName()) {
		r.Session = state.GetClusterSessionName()
	}
	r.readNodes(state.GetNodeStates(), previous)
	r.Demand = r.readRequests(state.GetPendingResourceRequests())
	r.readGangs(state.GetPendingGangResourceRequests(), previous)
	var floor []*ray.ResourceRequestByCount
	for _, constraint := range state.GetClusterResourceConstraints() {
		floor = append(floor, constraint.GetResourceRequests()...)
	}
	r.Minimum = r.readRequests(floor)
	r.findHolders(previous)
	r.SetAside, r.Fillers = sortedSet(r.SetAside), sortedSet(r.Fillers)
	return r
}

// Node returns the node with this id in hex, or nil.
func (r *Reading) Node(id string) *Node { return r.byID[id] }

// MinimumRequests returns the floor that `request_resources()` has set.
func (r *Reading) MinimumRequests() []*apiv1.Request { return requestsOf(r.Minimum) }

func (r *Reading) setAside(format string, args ...any) {
	r.SetAside = append(r.SetAside, fmt.Sprintf(format, args...))
}

func isName(text string) bool {
	return text != "" && len(text) <= maxNameBytes && utf8.ValidString(text)
}

func isValue(text string) bool { return len(text) <= maxValueBytes && utf8.ValidString(text) }

func sortedSet(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Clip makes text from outside fit a field of the given size.
func Clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
