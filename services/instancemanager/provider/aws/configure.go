package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
)

// surveyTimeout leaves time for prices within the deadline of a Configure, however slow EC2's other answers are.
const surveyTimeout = 20 * time.Second

// Configure implements provider.Configurer: it fills in resources, prices and offerings. Launch digests stay as the file
// has them. What EC2 lacks or denies gets a warning, and holds up nothing else.
func (p *Provider) Configure(ctx context.Context, file *config.File) (*config.File, error) {
	if region := file.Provider.Text("region"); region != "" && region != p.region {
		return nil, file.Errorf(file.Provider.Line, "provider.region takes a restart to change")
	}
	if err := check(file); err != nil {
		return nil, err
	}
	p.configuring.Lock()
	defer p.configuring.Unlock()
	done := new(*file)
	done.Config, done.Warnings = proto.CloneOf(file.Config), slices.Clone(file.Warnings)
	l := newLookups(p.ec2, p.answers)
	surveying, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	hardware, expansions, err := p.survey(surveying, l, file, done)
	if err != nil {
		maps.Copy(p.answers, l.now) // the next try goes on from here
		return nil, err
	}
	unpriced := readUnpriced(surveying, l, done)
	p.answers = l.now
	for _, err := range l.stale {
		warnf(done, done.Provider.Line, "EC2's last answer stands, since %v", err)
	}
	p.readBlocks(surveying, done)

	want := wanted{map[string]bool{}, map[string]bool{}}
	for name, bought := range unpriced {
		if _, known := hardware[instanceType(done.Launch[name])]; known {
			want.add(instanceType(done.Launch[name]), bought.isSpot)
		}
	}
	for _, e := range expansions {
		e.addWanted(want)
	}
	p.renewPrices(ctx, done, want)
	for _, e := range expansions {
		e.finish(p.prices)
	}
	for name, nodeType := range done.Config.GetNodeTypes() {
		nodeType.AllOrNothing = true
		if bought, needsPrice := unpriced[name]; needsPrice {
			q := p.quoteAsWritten(done, name, bought, hardware)
			nodeType.PricePerHour, nodeType.PriceSource, nodeType.PriceGuessed = &q.price, q.source, q.guessed
		}
	}
	return done, nil
}

// survey fills in the resources of done, which is a copy of file, and lists the offerings of each type that has some.
func (p *Provider) survey(ctx context.Context, l *lookups, file, done *config.File) (hardware, []*expansion, error) {
	hardware, undescribed := l.hardware(ctx, file)
	unknown := "EC2 does not offer it in " + p.region
	if undescribed != nil {
		if unknown = undescribed.Error(); !undescribed.denied() {
			return nil, nil, undescribed
		}
	}
	for _, name := range sortedKeys(done.Launch) {
		nodeType, launch := done.Config.GetNodeTypes()[name], done.Launch[name]
		info, known := hardware[instanceType(launch)]
		if !known {
			warnf(done, launch.Line, "node type %s has only the resources that the file gives it, since its InstanceType %q cannot be described: %s",
				name, instanceType(launch), unknown)
			continue
		}
		resources := detectResources(info)
		if name == done.Config.GetHeadNodeType() {
			delete(resources, "memory")
		}
		maps.Copy(resources, nodeType.GetResources())
		nodeType.Resources = resources
	}
	var expansions []*expansion
	for _, name := range userdata.Launchable(file) {
		written := file.Config.GetNodeTypes()[name]
		if written.GetAccepts() == nil {
			continue
		}
		node, err := readNodeConfig(file, name)
		if err != nil {
			return nil, nil, err
		}
		e, failure := &expansion{file: done, name: name, written: written, node: node, hardware: hardware}, undescribed
		if failure == nil {
			failure = e.list(ctx, l)
		}
		switch {
		case failure == nil:
			expansions = append(expansions, e)
		case failure.denied() || classify(failure.cause).Class == apiv1.Failure_CONFIGURATION:
			e.warnf("is launched only as written, since %v", failure)
		default:
			return nil, nil, failure
		}
	}
	return hardware, expansions, nil
}

// asWritten is how a type is bought when no offering is named.
type asWritten struct {
	node   *nodeConfig
	isSpot bool
	// unread says that its launch template could not be read, which may name another market or tenancy.
	unread bool
}

// readUnpriced returns the types that the file gives no price.
func readUnpriced(ctx context.Context, l *lookups, file *config.File) map[string]asWritten {
	unpriced := map[string]asWritten{}
	for _, name := range sortedKeys(file.Config.GetNodeTypes()) {
		if file.Config.GetNodeTypes()[name].PricePerHour != nil {
			continue
		}
		// A type that is never launched, such as the head's, need not have all that a launch takes.
		bought := asWritten{node: &nodeConfig{}, isSpot: userdata.IsSpot(file.Launch[name])}
		if node, err := readNodeConfig(file, name); err == nil {
			whole, unread := l.withTemplate(ctx, node)
			if bought.unread = unread != nil; bought.unread {
				warnf(file, file.Launch[name].Line, "the price of node type %s is a guess, since %v", name, unread)
			}
			bought.node = cmp.Or(whole, node)
			bought.isSpot = bought.node.market() == apiv1.Offering_SPOT
		}
		unpriced[name] = bought
	}
	return unpriced
}

// quoteAsWritten prices the instance type and market of a type's node_config.
func (p *Provider) quoteAsWritten(file *config.File, name string, bought asWritten, hardware hardware) quote {
	info, known := hardware[instanceType(file.Launch[name])]
	if !known {
		q := quote{policy.Price(file.Config.GetNodeTypes()[name]), config.PriceFromSize, true}
		if bought.isSpot {
			q = q.guess(assumedSpotShare, "halved for spot")
		}
		return q.rounded()
	}
	q := p.prices.quote(info, bought.node, bought.isSpot, zones(file))
	if bought.unread {
		q = q.guess(1, "without its launch template")
	}
	return q
}

func warnf(file *config.File, line int, format string, args ...any) {
	file.Warnings = append(file.Warnings, config.Warning{Line: line, Message: fmt.Sprintf(format, args...)})
}

func instanceType(launch *config.Launch) string {
	name, _ := launch.NodeConfig["InstanceType"].(string)
	return name
}
