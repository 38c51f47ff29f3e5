package stepper

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/shallow"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// held is one source's last word. It is said again whenever time has passed, so the view is never stale.
type held struct {
	version  *uint64 // of its nodes, if it has sent any
	demand   *apiv1.DemandSection
	warnings []*apiv1.Warning
	// How far the stamps of each section are from the steps' clock.
	nodesAhead, demandAhead time.Duration
}

func (s *Stepper) report(req *apiv1.ReportRequest, advanced bool) error {
	if req != nil {
		if err := core.CheckReport(req); err != nil {
			return err
		}
		if _, err := s.apply(core.Report{ReportRequest: req}); err != nil {
			return err
		}
		s.hold(req)
	}
	for _, name := range slices.Sorted(maps.Keys(s.sources)) {
		h, isNew := s.sources[name], req != nil && name == req.GetSource()
		again := &apiv1.ReportRequest{Source: name, Warnings: h.warnings}
		if h.version != nil && (!isNew || req.GetNodes() == nil) {
			again.Nodes = &apiv1.NodesSection{AsOf: timestamppb.New(s.now.Add(h.nodesAhead)), BaseVersion: h.version, Version: *h.version}
		}
		if h.demand != nil && (!isNew || req.GetDemand() == nil) {
			again.Demand = shallow.Copy(h.demand)
			again.Demand.AsOf = timestamppb.New(s.now.Add(h.demandAhead))
		}
		if advanced && (again.GetNodes() != nil || again.GetDemand() != nil) {
			if _, err := s.apply(core.Report{ReportRequest: again}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Stepper) hold(req *apiv1.ReportRequest) {
	ahead := func(asOf *timestamppb.Timestamp) time.Duration {
		if asOf == nil {
			return 0
		}
		return asOf.AsTime().Sub(s.now)
	}
	if s.sources[req.GetSource()] == nil {
		s.sources[req.GetSource()] = &held{}
	}
	h := s.sources[req.GetSource()]
	if h.warnings = req.GetWarnings(); req.GetNodes() != nil {
		h.version, h.nodesAhead = new(req.GetNodes().GetVersion()), ahead(req.GetNodes().GetAsOf())
	}
	if req.GetDemand() != nil {
		h.demand, h.demandAhead = req.GetDemand(), ahead(req.GetDemand().GetAsOf())
	}
}
