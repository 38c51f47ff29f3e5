package backoff

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	// refusalsForAPattern is how many types must be refused for quota before others are taken to share it.
	refusalsForAPattern = 3
	// patternLasts is how long a refusal counts toward that.
	patternLasts = 2 * time.Minute
	// likePrice is how much dearer for its size than the refused types a like one may be. The reach grows with each
	// refusal, so the number of calls grows only with the logarithm of the spread of prices.
	likePrice = 1.25
	// sharedRest is how long a type rests for another's refusal. It is short, since that may be a wrong guess.
	sharedRest = time.Minute
)

// shareRefusal rests the other offerings that a refusal is likely to hold for. A provider may name them, or their
// quota. Where it does not, a run of refusals rests those most like the refused, so that the next plan goes on to the
// least like.
func (ts *Types) shareRefusal(config *apiv1.Config, refused policy.Offering, cause *apiv1.Failure) {
	names, why := cause.GetSharedWith(), "it shares the refusal of "
	quota := refused.Listing(config).GetQuota()
	switch isQuota := cause.GetClass() == apiv1.Failure_QUOTA; {
	case isQuota && quota != "":
		ts.restQuota(config, refused, cause)
	case len(names) > 0:
	case refused.Name != "":
		names, why = ts.afterARun(config, refused, cause), "several offerings of its market were refused, such as "
	case isQuota:
		names, why = ts.likeTheRefused(config), "it is like several types that were refused, such as "
	}
	shared := sharedFailure(why, refused, cause)
	for _, name := range names {
		if offering := ts.names(config).meaning[name]; offering.String() == name && offering.OnSale(config) {
			ts.restByHearsay(name, shared, sharedRest)
		}
	}
}

func sharedFailure(why string, refused policy.Offering, cause *apiv1.Failure) *apiv1.Failure {
	return &apiv1.Failure{Class: cause.GetClass(), Message: fmt.Sprintf("%s%v: %.200s", why, refused, cause.GetMessage())}
}

func (ts *Types) restByHearsay(name string, cause *apiv1.Failure, rest time.Duration) {
	if !ts.Resting(name) {
		t, now := ts.edit(name), ts.clock.Now()
		t.failure, t.failedAt, t.restUntil, t.byHearsay = cause, now, now.Add(rest), true
	}
}

// likeTheRefused returns the types that have every trait which all the lately refused ones have, and a like price.
func (ts *Types) likeTheRefused(config *apiv1.Config) (like []string) {
	var common []string
	var refused int
	var dearest float64
	for name, t := range ts.states {
		if t.failure.GetClass() != apiv1.Failure_QUOTA || t.byHearsay || ts.clock.Now().Sub(t.failedAt) > patternLasts {
			continue
		}
		spec := config.GetNodeTypes()[name]
		if spec == nil {
			continue
		}
		own := traits(name, spec)
		if refused++; refused == 1 {
			common = own
		}
		common = slices.DeleteFunc(common, func(trait string) bool { return !slices.Contains(own, trait) })
		dearest = max(dearest, priceForSize(spec))
	}
	if refused < refusalsForAPattern {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(config.GetNodeTypes())) {
		spec := config.GetNodeTypes()[name]
		own := traits(name, spec)
		lacks := func(trait string) bool { return !slices.Contains(own, trait) }
		if priceForSize(spec) <= likePrice*dearest && !slices.ContainsFunc(common, lacks) {
			like = append(like, name)
		}
	}
	return like
}

// traits are what may mark a type's market or family: the words of its name, its labels, and where its price is from.
func traits(name string, spec *apiv1.NodeType) []string {
	all := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' })
	for key, value := range spec.GetLabels() {
		all = append(all, key+"="+value)
	}
	return append(all, "price="+spec.GetPriceSource())
}

// priceForSize is a type's price as a multiple of what its size implies. Spot types stand out by it.
func priceForSize(spec *apiv1.NodeType) float64 {
	const leastSize = 1e-3
	return policy.Price(spec) / max(leastSize, policy.Price(&apiv1.NodeType{Resources: spec.GetResources()}))
}
