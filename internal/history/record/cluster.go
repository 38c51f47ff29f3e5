package record

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var figures = regexp.MustCompile(`\d[\w.]*`)

// gist is a sentence without its figures, which change with each tick while it means the same.
func gist(sentence string) string { return figures.ReplaceAllString(sentence, "") }

// noteCluster tells of changes to the cluster as a whole.
func (r *Recorder) noteCluster(after *apiv1.Snapshot) {
	before := r.before
	for _, note := range r.batch.notes {
		r.emit(note.GetKind(), nil, "%s", note.GetMessage())
	}
	r.batch.notes = nil
	if after.GetDryRun() != before.GetDryRun() {
		r.emit(apiv1.Event_OPERATOR, nil, "%s", pick(after.GetDryRun(), "a dry run began", "the dry run ended"))
	} else if before != nil && after.GetLedgerId() != before.GetLedgerId() && !after.GetDryRun() {
		r.emit(apiv1.Event_WARNING, nil, "the state-manager has another ledger than before")
	}
	if after.GetPaused() != before.GetPaused() || after.GetPauseReason() != before.GetPauseReason() {
		paused := "an operator paused scaling: " + cmp.Or(after.GetPauseReason(), "no reason given")
		r.emit(apiv1.Event_OPERATOR, nil, "%s", pick(after.GetPaused(), paused, "an operator resumed scaling"))
	}
	if after.GetStale() != before.GetStale() {
		r.emit(apiv1.Event_WARNING, nil, "%s", pick(after.GetStale(), "the view is stale: "+after.GetStaleReason(), "the view is complete"))
	}
	if old, config := before.GetConfig(), after.GetConfig(); config != nil && old != config && !proto.Equal(old, config) {
		if old == nil {
			r.emit(apiv1.Event_CONFIG, nil, "a config with %s was loaded", render.Plural(len(config.GetNodeTypes()), "node type"))
		} else if changes, types := configChanges(old, config); len(changes) > 0 {
			what := pick(before.GetConfigDigest() == after.GetConfigDigest(), "a schedule changed the config", "the config changed")
			r.emit(apiv1.Event_CONFIG, types, "%s: %s", what, render.List(changes, 20))
		}
	}
}

func (r *Recorder) noteWarnings(after *apiv1.Snapshot) {
	was, are := status.Warnings(r.before), status.Warnings(after)
	if sameList(was, are) {
		return
	}
	index := func(warnings []*apiv1.Warning) map[string]*apiv1.Warning {
		byKey := map[string]*apiv1.Warning{}
		for _, w := range warnings {
			byKey[w.GetCode()+"\x00"+w.GetSubject()+"\x00"+gist(w.GetMessage())] = w
		}
		return byKey
	}
	old, current := index(was), index(are)
	tell := func(these, but map[string]*apiv1.Warning, suffix string) {
		for _, key := range slices.Sorted(maps.Keys(these)) {
			if w := these[key]; but[key] == nil {
				about := strings.TrimSpace(w.GetCode() + " " + w.GetSubject())
				r.emit(apiv1.Event_WARNING, []string{w.GetSubject(), w.GetCode()}, "%s%s: %s", about, suffix, w.GetMessage())
			}
		}
	}
	tell(old, current, " is over")
	tell(current, old, "")
}
