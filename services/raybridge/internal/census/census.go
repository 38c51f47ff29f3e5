// Package census knows what runs on each of Ray's nodes, what waits, and whose it is.
//
// It joins four sources: the GCS's tables of jobs and actors, its placement groups, the raylets' lists of their
// workers, and task events. It says which of them are worth asking, and does no I/O and reads no clock. Whatever Ray
// sends, the result passes the state-manager's checks. A Census is not safe for concurrent use.
package census

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/intern"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// The limits of tickscale's API.
const (
	maxNameBytes, maxSelectorBytes         = 512, 4096
	maxResources, maxSelector, maxMetadata = 256, 64, 16
	maxPiecesOnNode, maxPiecesInAll        = 4096, 400_000
	latestSecond                           = 1 << 37 // in the year 6325
)

// patience is how long a source may fail before we warn, and go on without it.
const patience = 15 * time.Second

// Census is what is known of one run of the GCS. All ids are in hex.
type Census struct {
	metadataKeys []string

	jobs        map[string]*job
	submissions map[string]*job
	drivers     index[*job] // the live jobs, by node
	badMovable  map[string]string

	actors  map[string]*actor
	hosted  index[*actor] // the live actors, by node
	owned   index[*actor] // those that end with their owner, by its node
	pools   index[*actor]
	waiting map[*actor]struct{}

	hook string // the actor that runs the Serve hook, or ran it

	inSync bool // the tables have been listed, and no change has been lost since
	fault  string
	lostAt time.Time

	groups       map[string]*group
	running      map[string]*task // by worker
	waitingTasks map[string][]waiter
	runningAt    time.Time
	waitingAt    time.Time
	waiters      map[string][]waiter // by shape; nil once it is out of date
	unnamed      bool                // the last demand had work that no waiter explains

	nodes map[string]*node
	parts intern.Table
}

// CheckKeys says why these keys of jobs' metadata cannot be reported.
func CheckKeys(keys []string) error {
	if len(keys) > maxMetadata {
		return fmt.Errorf("%d keys of jobs' metadata are asked for; the limit is %d", len(keys), maxMetadata)
	}
	for _, key := range keys {
		if key == "" || key != name(key) {
			return fmt.Errorf("%.64q cannot be a key of jobs' metadata", key)
		}
	}
	return nil
}

// New returns an empty census, which keeps only these keys of jobs' metadata.
func New(metadataKeys []string) *Census {
	c := &Census{metadataKeys: metadataKeys, groups: map[string]*group{}, nodes: map[string]*node{}}
	c.clearTables()
	return c
}

// Doubts are the sources that have failed for a while, and the settings that make no sense.
type Doubts struct {
	Tables           string
	Raylets, Movable []string
}

// Doubts returns what an operator should know.
func (c *Census) Doubts(now time.Time) (doubts Doubts) {
	if !c.inSync && now.Sub(c.lostAt) >= patience {
		doubts.Tables = c.fault
	}
	for _, n := range c.nodes {
		if n.gaveUp() {
			doubts.Raylets = append(doubts.Raylets, n.label())
		}
	}
	slices.Sort(doubts.Raylets)
	doubts.Movable = slices.Sorted(maps.Values(c.badMovable))
	return doubts
}

// index is a set of things for each key.
type index[T comparable] map[string]map[T]struct{}

func (x index[T]) set(key string, thing T, present bool) {
	switch {
	case key == "":
	case present && x[key] == nil:
		x[key] = map[T]struct{}{thing: {}}
	case present:
		x[key][thing] = struct{}{}
	default:
		if delete(x[key], thing); len(x[key]) == 0 {
			delete(x, key)
		}
	}
}

// idOf is empty for Ray's nil id, and for one that is too long to be Ray's.
func idOf(id []byte) string {
	const longest = 64
	if len(id) > longest || !slices.ContainsFunc(id, func(b byte) bool { return b != 0xff }) {
		return ""
	}
	return hex.EncodeToString(id)
}

func name(text string) string { return view.Clip(text, maxNameBytes) }

// stamp is nil for a time that Ray has not set.
func stamp(at time.Time) *timestamppb.Timestamp {
	if at.Unix() <= 0 || at.Unix() > latestSecond {
		return nil
	}
	return timestamppb.New(at)
}

// needsOf returns a piece's resources and selector, each unless the API would refuse it.
func needsOf(amounts map[string]float64, selector map[string]string) (map[string]float64, map[string]string) {
	maps.DeleteFunc(amounts, func(key string, amount float64) bool { return key == "" || key != name(key) || amount == 0 })
	if len(amounts) == 0 || len(amounts) > maxResources || resources.ValidateRequest(&apiv1.Request{Resources: amounts}) != nil {
		amounts = nil
	}
	usable := len(selector) > 0 && len(selector) <= maxSelector && resources.ValidateRequest(&apiv1.Request{Selector: selector}) == nil
	for key, value := range selector {
		usable = usable && key != "" && key == name(key) && value == view.Clip(value, maxSelectorBytes)
	}
	if !usable {
		selector = nil
	}
	return amounts, selector
}
