package system

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// script is all that a seed decides before a run begins.
type script struct {
	placement simworld.Placement
	truths    map[string]truth // by type; nil unless the config's picture of the types is under test
	seed      uint64
	faults    map[fault]bool
	rate      float64 // of each fault that strikes calls
	settings  settings
	work      []arrival
	minimum   int // pieces of minimumCPUs
	// brokenAs is how launches of the broken type fail. Without a class, its machines never join.
	brokenAs apiv1.Failure_Class
	// queueHasNode gives the second source a node of its own.
	queueHasNode bool
	// validate holds every message to the API's rules, as the servers' middleware does. It is slow.
	validate bool
}

type arrival struct {
	at  time.Duration
	job simworld.Job
}

func scriptFor(seed uint64) script {
	d := newDice(seed, "script")
	s := script{
		seed:     seed,
		faults:   map[fault]bool{},
		rate:     pick(d, 0.02, 0.05, 0.15),
		brokenAs: pick(d, apiv1.Failure_CONFIGURATION, apiv1.Failure_STOCK_OUT, apiv1.Failure_QUOTA, apiv1.Failure_UNSPECIFIED),
		validate: seed%16 == 0,
	}
	share := pick(d, 0.15, 0.3, 0.5, 0.8)
	for _, f := range allFaults {
		s.faults[f] = d.chance(share)
	}
	s.queueHasNode = d.chance(0.5)
	s.settings = randomSettings(d)
	s.settings.defaultTimeouts = seed%8 == 7
	if s.faults[brokenNodeType] {
		s.settings.types = append(s.settings.types, brokenType())
	}
	if d.chance(0.2) {
		s.minimum = d.number(1, 3)
	}
	s.work = randomWork(d, s.faults)
	if s.settings.moves = seed%3 == 1; s.settings.moves {
		s.work = withWaste(d, s.work)
	}
	return s
}

func randomSettings(d *dice) settings {
	s := settings{maxWorkers: pick(d, 6, 12, 40, 40), types: catalogue(), drift: pick(d, "", "when_idle", "within_budget")}
	sometimes := func(least, most int) int {
		if d.chance(0.3) {
			return d.number(least, most)
		}
		return 0
	}
	s.nodeType("small").Min = sometimes(1, 2)
	s.upscalingSpeed = float64(sometimes(1, 2))
	s.priceCap = float64(sometimes(2, 8))
	s.headroom = sometimes(1, 4)
	s.budget = pick(d, 0, 1, 2, 3)
	if d.chance(0.3) {
		s.period = &period{
			startMinute: d.number(1, 4), minutes: pick(d, 2, 5, 120),
			minSmall: d.number(1, 3), headroom: sometimes(2, 6), priceCap: float64(sometimes(1, 10)),
		}
	}
	return s
}

func request(count int, each amounts, zone string) *apiv1.Request {
	r := &apiv1.Request{Resources: each, Count: proto.Int64(int64(count))}
	if zone != "" {
		r.Selector = map[string]string{"zone": zone}
	}
	return r
}

func randomWork(d *dice, faults map[fault]bool) (work []arrival) {
	add := func(job simworld.Job) {
		job.Duration = d.span(time.Second, 80*time.Second)
		if d.chance(0.35) {
			job.Duration = simworld.Forever
		}
		work = append(work, arrival{d.span(0, storm), job})
	}
	for range d.number(2, 5) {
		add(simworld.Job{Name: "slots", Request: request(d.number(1, 12), amounts{"slot": 1}, "")})
	}
	for range d.number(4, 12) {
		add(randomJob(d))
	}
	if faults[smallJoins] {
		add(simworld.Job{Name: "whole-large", Request: request(1, amounts{"CPU": shrunkenCPUs + 2}, "b")})
	}
	if faults[brokenNodeType] && d.chance(0.5) {
		add(simworld.Job{Name: "broken-only", Request: request(1, amounts{"CPU": 1}, "z")})
	}
	if faults[badRequest] {
		add(simworld.Job{Name: "impossible", Request: request(d.number(1, 100_000_000), amounts{"GPU": 64}, "")})
	}
	return work
}

func randomJob(d *dice) simworld.Job {
	count := d.number(1, 5)
	gang := func(strategy apiv1.Gang_Strategy, bundle *apiv1.Request) simworld.Job {
		return simworld.Job{Name: "gang", Gang: &apiv1.Gang{Strategy: strategy, Bundles: []*apiv1.Request{bundle}}}
	}
	return pick(d,
		simworld.Job{Name: "cpu", Request: request(2*count, amounts{"CPU": pick(d, 0.5, 1, 3)}, "")},
		simworld.Job{Name: "zoned", Request: request(count, amounts{"CPU": 2}, pick(d, "a", "b", "!a", "in(b,c)"))},
		simworld.Job{Name: "gpu", Request: request(count, amounts{"CPU": 1, "GPU": pick(d, 0.25, 0.6, 1, 2)}, "")},
		simworld.Job{Name: "licensed", Request: request(count, amounts{"licence": 1}, "")},
		gang(apiv1.Gang_STRICT_SPREAD, request(groupSize, amounts{"TPU": 4}, "")),
		gang(pick(d, apiv1.Gang_PACK, apiv1.Gang_SPREAD, apiv1.Gang_STRICT_SPREAD), request(count, amounts{"CPU": 3}, "")),
		gang(apiv1.Gang_STRICT_PACK, request(d.number(1, 4), amounts{"GPU": 1}, "")),
	)
}
