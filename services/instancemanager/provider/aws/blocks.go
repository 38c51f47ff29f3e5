package aws

import (
	"context"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
)

const (
	// reclaimLead is how long before a capacity block's end EC2 begins to terminate its machines.
	reclaimLead = 30 * time.Minute
	// blockDrain is how long their work has to finish before that.
	blockDrain = 10 * time.Minute
)

// blockID returns the reservation of a type that launches into a capacity block, or "".
func (n *nodeConfig) blockID() string {
	if market := n.InstanceMarketOptions; market == nil || market.MarketType != types.MarketTypeCapacityBlock {
		return ""
	}
	return n.reservationID()
}

// readBlocks learns when the file's capacity blocks end. When EC2 fails, the last answer stands.
func (p *Provider) readBlocks(ctx context.Context, file *config.File) {
	for _, name := range userdata.Launchable(file) {
		node, err := readNodeConfig(file, name)
		if err != nil || node.blockID() == "" {
			continue
		}
		reply, err := p.ec2.DescribeCapacityReservations(ctx, &ec2.DescribeCapacityReservationsInput{CapacityReservationIds: []string{node.blockID()}})
		if err != nil {
			warnf(file, file.Launch[name].Line, "workers of node type %s may not drain before their capacity block ends, "+
				"since %v", name, failedCall("ec2:DescribeCapacityReservations", err))
			continue
		}
		p.mu.Lock()
		for _, block := range reply.CapacityReservations {
			p.blockEnds[node.blockID()] = sdk.ToTime(block.EndDate)
		}
		p.mu.Unlock()
	}
}

// reclaimTime is zero for a type with no capacity block, or one whose end is unknown.
func (p *Provider) reclaimTime(node *nodeConfig) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return earlier(p.blockEnds[node.blockID()], reclaimLead)
}

func reclaimAt(parameters map[string]string) time.Time {
	at, _ := time.Parse(time.RFC3339, parameters[paramReclaim]) // zero if there is none
	return at
}

func drainTime(reclaim time.Time) time.Time { return earlier(reclaim, blockDrain) }

// earlier keeps the zero time, which means never.
func earlier(at time.Time, by time.Duration) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(-by)
}
