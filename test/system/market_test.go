package system

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// offeringsBought is no fault. It is counted like one, so that a seed fails if it has bought none.
const offeringsBought fault = "an offering is bought"

const spotPriceShare = 0.4

func TestPromisesHoldWithOfferings(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+max(1, *seeds/8); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := scriptFor(seed)
			s.faults[keyless], s.faults[stockOuts] = false, true // a keyless provider lists no offerings
			for _, name := range typesWithOfferings {
				s.settings.nodeType(name).Offerings = &struct{}{}
			}
			s.settings.nodeType(metered).MaxSpotShare = 0.5
			result := simulate(t, s, playScript)
			if result.mustKeepPromises(t, s); result.broke == "" && result.struck[offeringsBought] == 0 {
				t.Error("no offering was bought")
			}
		})
	}
}

// typesWithOfferings leaves out the types whose rests, priorities or sizes the judge follows by type.
var typesWithOfferings = []string{"small", metered, "gpu", "gpu-big", "slice"}

var offeringNames = []string{"spot/x", "spot/y", "on-demand/x", "on-demand/y"}

// market sells each type in two markets and two zones, at one size. The simulator's lock guards it.
type market struct {
	apiv1.UnimplementedCatalogServiceServer
	run *run
	// factors multiply the list prices, by offering. An offering whose factor is 0 is not listed.
	factors map[string]float64
}

func (m *market) ListOfferings(_ context.Context, req *apiv1.ListOfferingsRequest) (*apiv1.ListOfferingsResponse, error) {
	resp := &apiv1.ListOfferingsResponse{AllOrNothing: true, Offerings: map[string]*apiv1.Offering{}}
	m.run.sim.Do(func(*simworld.World, time.Time) {
		for _, name := range offeringNames {
			factor, changed := m.factors[name]
			if !changed {
				factor = 1
			}
			o := &apiv1.Offering{Market: apiv1.Offering_ON_DEMAND, Zone: name[len(name)-1:], Quota: "on-demand"}
			if name[0] == 's' {
				o.Market, o.Quota, factor = apiv1.Offering_SPOT, "spot", factor*spotPriceShare
			}
			if o.PricePerHour = new(listPrices[req.GetNodeType()] * factor); factor > 0 {
				resp.Offerings[name] = o
			}
		}
	})
	return resp, nil
}

// changePrices may also take one offering off the lists. It shows when the config is next loaded.
func (m *market) changePrices(d *dice) {
	m.run.sim.Do(func(*simworld.World, time.Time) {
		m.factors = map[string]float64{}
		for _, name := range offeringNames {
			m.factors[name] = pick(d, 0.5, 1, 1, 1.05, 3)
		}
		if d.chance(0.5) {
			m.factors[pick(d, offeringNames...)] = 0
		}
		m.run.note("the offerings' prices are now %v of the list's", m.factors)
	})
}

// withoutOfferings returns a config as its file has it.
func withoutOfferings(config *apiv1.Config) *apiv1.Config {
	config = proto.CloneOf(config)
	for _, t := range config.GetNodeTypes() {
		t.Offerings, t.OfferingsListed, t.AllOrNothing = nil, false, false
	}
	return config
}

// highestPrice is the most that one more node of a type can cost.
func highestPrice(t *apiv1.NodeType) float64 {
	if len(t.GetOfferings()) == 0 {
		return t.GetPricePerHour()
	}
	return slices.MaxFunc(slices.Collect(maps.Values(t.GetOfferings())), func(a, b *apiv1.Offering) int {
		return cmp.Compare(a.GetPricePerHour(), b.GetPricePerHour())
	}).GetPricePerHour()
}
