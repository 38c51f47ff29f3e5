package simworld

import (
	"slices"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// buy returns how many machines a launch started.
func (f *fixture) buy(offering string, count int, allOrNothing bool) (started int) {
	req := f.request(count, &apiv1.NodeType{Resources: amounts{"CPU": 4}})
	req.Offering, req.AllOrNothing = offering, allOrNothing
	for _, result := range f.Launch(at(0), req).GetResults() {
		if result.GetMachine() != nil {
			started++
		}
	}
	return started
}

func TestStockLimitsAnOfferingAndItsType(t *testing.T) {
	f := newFixture(t)
	f.SetStock("t@a", 1)
	f.SetStock("t", 3)
	if a, b := f.buy("a", 2, false), f.buy("b", 4, false); a != 1 || b != 2 {
		t.Errorf("started %d of a and %d of b, want 1 and 2", a, b)
	}
	var listed []string
	for _, m := range f.List(at(0), "c") {
		listed = append(listed, m.GetOffering())
	}
	if want := []string{"a", "b", "b"}; !slices.Equal(listed, want) {
		t.Errorf("listed the offerings %v, want %v", listed, want)
	}
	f.Terminate(at(0), "c", []string{f.Machines()[0].ID})
	if again := f.buy("a", 2, false); again != 1 {
		t.Errorf("started %d of a once its machine had gone, want 1", again)
	}
}

func TestAllOrNothingStartsNoPart(t *testing.T) {
	f := newFixture(t)
	f.SetStock("t@a", 3)
	if tooMany, enough := f.buy("a", 4, true), f.buy("a", 3, true); tooMany != 0 || enough != 3 {
		t.Errorf("started %d of 4 and then %d of 3, want 0 and 3", tooMany, enough)
	}
}
