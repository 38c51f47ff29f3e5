package remote

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// callsAtOnce bounds the types whose offerings are being listed.
const callsAtOnce = 8

// lastLists holds the server's last answer for each type of the last config.
type lastLists struct {
	mu     sync.Mutex
	byType map[string]answer
}

// answer has no response if the server lists no offerings.
type answer struct {
	launchDigest string
	response     *apiv1.ListOfferingsResponse
	err          error
}

// Configure implements provider.Configurer: it gives each type that asks for offerings those that the server lists.
// A config without such a type causes no call.
func (p *Provider) Configure(ctx context.Context, file *config.File) (*config.File, error) {
	names := catalog.AsWritten(file.Config)
	if len(names) == 0 {
		return file, nil
	}
	answers := p.listAll(ctx, file, names)
	done := new(*file)
	done.Config, done.Warnings = proto.CloneOf(file.Config), slices.Clone(file.Warnings)
	p.last.mu.Lock()
	defer p.last.mu.Unlock()
	kept := map[string]answer{}
	for i, name := range names {
		warn := func(format string, args ...any) {
			done.Warnings = append(done.Warnings, config.Warning{Line: file.Launch[name].Line, Message: "node type " + name + " " + fmt.Sprintf(format, args...)})
		}
		a := answers[i]
		if last, known := p.last.byType[name]; a.err != nil && known && last.launchDigest == a.launchDigest {
			warn("keeps its last offerings and prices, since they cannot be listed: %v", a.err)
			a = last
		} else if a.err != nil {
			return nil, fmt.Errorf("list the offerings of %s: %w", name, a.err)
		}
		kept[name] = a
		stock(done.Config.GetNodeTypes()[name], a.response, warn)
	}
	p.last.byType = kept
	return done, nil
}

func (p *Provider) listAll(ctx context.Context, file *config.File, names []string) []answer {
	answers := make([]answer, len(names))
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for i, name := range names {
		calls.Go(func() error {
			nodeType := file.Config.GetNodeTypes()[name]
			sent := launchSettings(nodeType)
			sent.Accepts = nodeType.GetAccepts()
			response, err := p.catalog.ListOfferings(ctx, &apiv1.ListOfferingsRequest{
				ClusterName: file.Config.GetClusterName(), NodeType: name, Type: sent, NodeConfigJson: nodeConfigOf(file, name),
			}, largeMessages...)
			if status.Code(err) == codes.Unimplemented {
				err = nil
			}
			answers[i] = answer{nodeType.GetLaunchDigest(), response, explain(err)}
			return nil
		})
	}
	_ = calls.Wait() // each error is in its answer
	return answers
}

// stock sets a bad offering aside, since the ledger would refuse the whole config for it.
func stock(nodeType *apiv1.NodeType, response *apiv1.ListOfferingsResponse, warn func(string, ...any)) {
	if response == nil {
		warn("is launched as written, since the remote provider lists no offerings: serve CatalogService, or remove the type's offerings")
		return
	}
	usable, faults := map[string]*apiv1.Offering{}, []string{}
	for _, name := range slices.Sorted(maps.Keys(response.GetOfferings())) {
		listing := proto.CloneOf(response.GetOfferings()[name])
		if err := catalog.Check(name, listing); err != nil {
			faults = append(faults, fmt.Sprintf("%.64q: %v", name, err))
			continue
		}
		if listing.PricePerHour == nil && listing.GetMarket() == apiv1.Offering_RESERVED {
			listing.PricePerHour = new(0.0)
		}
		if listing.PricePerHour != nil && listing.GetPriceSource() == "" {
			listing.PriceSource = "provider"
		}
		usable[name] = listing
	}
	if len(faults) > 0 {
		warn("goes without %d of the remote provider's offerings, which are not valid, such as %s", len(faults), faults[0])
	}
	if note := catalog.GuessedOut(nodeType, usable); note != "" {
		warn("%s", note)
	}
	nodeType.AllOrNothing = response.GetAllOrNothing()
	if leftOut := catalog.Stock(nodeType, usable); leftOut > 0 {
		warn("has too many offerings, so the dearest %d are left out: narrow them", leftOut)
	}
	if len(nodeType.GetOfferings()) == 0 {
		warn("is never launched, since it accepts none of the %d offerings that the remote provider lists: widen its offerings", len(usable))
	}
}

// whatToBuy is an offering without its price and supply, which may change between a call and its repeat.
func whatToBuy(listing *apiv1.Offering) *apiv1.Offering {
	if listing == nil {
		return nil
	}
	return &apiv1.Offering{
		InstanceType: listing.GetInstanceType(), Market: policy.MarketOf(listing), Zone: listing.GetZone(), Parameters: listing.GetParameters(),
	}
}
