// Package bill divides the price of nodes among those who use them, and adds up the parts. It is pure.
//
// Invariant: the parts of a node's price add up to that price, and the rows of a report to its total.
package bill

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/history/period"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Use is what money went on. The values are stored, and are labels of metrics.
type Use string

// The uses.
const (
	Work         Use = "work"
	Booting      Use = "booting"
	Idle         Use = "idle"
	Stranded     Use = "stranded"
	Unattributed Use = "unattributed"
)

// Uses lists every use. All but the first are overhead.
var Uses = []Use{Work, Booting, Idle, Stranded, Unattributed}

// Payer is an encoded internalv1.Payer, so that it can be compared.
type Payer string

func payerOf(owner *apiv1.Owner, service string) Payer {
	// Text that came through the API is valid, so this cannot fail.
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&internalv1.Payer{Owner: owner, Service: service})
	return Payer(data)
}

func (p Payer) decode() *internalv1.Payer {
	message := &internalv1.Payer{}
	_ = proto.Unmarshal([]byte(p), message) // what cannot be read names nobody
	return message
}

// Line names one part of a bill.
type Line struct {
	NodeType  string
	Use       Use
	Estimated bool
	Payer     Payer
}

// Bill is the cost of some stretches of time.
type Bill struct {
	Covered period.Set
	Costs   map[Line]float64
}

// New returns an empty bill.
func New() *Bill { return &Bill{Costs: map[Line]float64{}} }

// Add adds another bill.
func (b *Bill) Add(other *Bill) {
	b.Covered = b.Covered.With(other.Covered...)
	for line, cost := range other.Costs {
		b.Costs[line] += cost
	}
}

// Of reads a stored bill.
func Of(message *internalv1.Bill) *Bill {
	b := &Bill{Covered: period.SetOf(message.GetCovered()), Costs: make(map[Line]float64, len(message.GetCharges()))}
	for _, c := range message.GetCharges() {
		b.Costs[Line{c.GetNodeType(), Use(c.GetUse()), c.GetEstimated(), Payer(c.GetPayer())}] += c.GetCost()
	}
	return b
}

// Proto returns the bill as it is stored. Like lines stand together, which compresses best.
func (b *Bill) Proto() *internalv1.Bill {
	message := &internalv1.Bill{Covered: b.Covered.Proto()}
	for _, line := range slices.SortedFunc(maps.Keys(b.Costs), func(x, y Line) int {
		return cmp.Or(cmp.Compare(x.Payer, y.Payer), strings.Compare(x.NodeType, y.NodeType), cmp.Compare(x.Use, y.Use))
	}) {
		message.Charges = append(message.Charges, &internalv1.Charge{
			NodeType: line.NodeType, Use: string(line.Use), Estimated: line.Estimated, Payer: []byte(line.Payer), Cost: b.Costs[line],
		})
	}
	return message
}

// Fold bounds a bill to `most` jobs and as many other payers, and changes no total. Cheaper jobs keep only what they
// share with another payer, such as a team. If that leaves too many, the cheapest keep nothing.
func (b *Bill) Fold(most int) {
	if len(b.Costs) <= most {
		return
	}
	jobs, others := b.payers()
	holders := map[[2]string]int{}
	for _, payer := range slices.Concat(jobs, others) {
		for key, value := range payer.decode().GetOwner().GetMetadata() {
			holders[[2]string{key, value}]++
		}
	}
	b.rename(jobs[min(most, len(jobs)):], func(payer Payer) Payer {
		old := payer.decode()
		shared := old.GetOwner().GetMetadata()
		maps.DeleteFunc(shared, func(key, value string) bool { return holders[[2]string{key, value}] < 2 })
		return payerOf(&apiv1.Owner{Metadata: shared}, old.GetService())
	})
	_, others = b.payers()
	b.rename(others[min(most, len(others)):], func(Payer) Payer { return "" })
}

// payers returns those that name a job and those that do not, each with the dearest first.
func (b *Bill) payers() (jobs, others []Payer) {
	costs := map[Payer]float64{}
	for line, cost := range b.Costs {
		costs[line.Payer] += cost
	}
	for _, payer := range slices.SortedFunc(maps.Keys(costs), func(x, y Payer) int { return cmp.Or(cmp.Compare(costs[y], costs[x]), cmp.Compare(x, y)) }) {
		if owner := payer.decode().GetOwner(); owner.GetJob() != "" || owner.GetJobName() != "" {
			jobs = append(jobs, payer)
		} else if payer != "" {
			others = append(others, payer)
		}
	}
	return jobs, others
}

func (b *Bill) rename(payers []Payer, name func(Payer) Payer) {
	names := make(map[Payer]Payer, len(payers))
	for _, payer := range payers {
		names[payer] = name(payer)
	}
	costs := make(map[Line]float64, len(b.Costs))
	for line, cost := range b.Costs {
		if renamed, ok := names[line.Payer]; ok {
			line.Payer = renamed
		}
		costs[line] += cost
	}
	b.Costs = costs
}
