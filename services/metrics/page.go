package metrics

import (
	"embed"
	"encoding/json"
	"maps"
	"net/http"

	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/inspect/explain"
	"github.com/tickscale/tickscale/internal/inspect/status"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
)

//go:embed web
var web embed.FS

// contentPolicy lets the page load only its own files, and makes the browser refuse any text as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// routePage serves the page. What is under /page/ belongs to it alone, and changes with it.
func (s *Service) routePage(mux *http.ServeMux) {
	route := func(pattern string, serve http.HandlerFunc) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", contentPolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			serve(w, r)
		})
	}
	route("/{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/index.html") })
	route("/page/state", s.serveState)
	route("/page/node", s.serveNode)
	route("/page/cost", s.serveCost)
	route("/page/events", s.serveEvents)
	route("/page/{file}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/"+r.PathValue("file")) })
}

func (s *Service) serveState(w http.ResponseWriter, r *http.Request) {
	v := s.newest.Load()
	if !v.recent() {
		http.Error(w, v.outage(), http.StatusServiceUnavailable)
		return
	}
	query := r.URL.Query()
	state := newPageState(status.Summarize(v.snapshot))
	state.Groups = nodeGroups(v.snapshot, query.Get("filter"))
	state.History = s.samples.chart(query.Get("range") == "long")
	if state.Stale = v.snapshot.GetStale(); state.Stale {
		state.Banners[0] += " It has been so since " + render.Time(v.staleSince) + "."
	}
	if _, trouble := s.keeper.current(); trouble != nil {
		state.Warnings = append(state.Warnings, entry{Title: trouble.Error()})
	}
	writeJSON(w, state)
}

// nodeDetail is what the page shows of one node on request.
type nodeDetail struct {
	explain.Node
	Labels map[string]string `json:"labels"`
	Work   []string          `json:"work"`
}

// serveNode runs the planner, one request at a time, so that readers cannot starve the scheduler beside it.
func (s *Service) serveNode(w http.ResponseWriter, r *http.Request) {
	select {
	case s.planning <- struct{}{}:
		defer func() { <-s.planning }()
	case <-r.Context().Done():
		return
	}
	v := s.newest.Load()
	if !v.recent() {
		http.Error(w, v.outage(), http.StatusServiceUnavailable)
		return
	}
	id := r.URL.Query().Get("id")
	snapshot := v.snapshot
	if opened, _ := s.keeper.current(); opened != nil && status.FindNode(snapshot, id) == nil {
		gone, _ := opened.Gone(r.Context(), []string{id}, period.All.Until) // without its record it is just gone
		snapshot = withNodes(snapshot, gone)
	}
	node := status.FindNode(snapshot, id)
	if node == nil {
		http.Error(w, "This node is gone.", http.StatusNotFound)
		return
	}
	detail := nodeDetail{Node: explain.OneNode(snapshot, node), Labels: map[string]string{}, Work: describeWork(node)}
	maps.Copy(detail.Labels, policy.OfferingOf(node).Spec(v.snapshot.GetConfig()).GetLabels())
	maps.Copy(detail.Labels, node.GetLabels())
	writeJSON(w, detail)
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only when the reader has left
}
