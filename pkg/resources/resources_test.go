package resources_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

type amounts = map[string]float64

func TestFit(t *testing.T) {
	const implicit = "node:__internal_implicit_resource_app"
	for _, tc := range []struct {
		name              string
		total, used, need amounts
		layout            []float64
		want              int64
	}{
		{"tenths add up", amounts{"CPU": 3}, nil, amounts{"CPU": 0.1}, nil, 30},
		{"terabytes are exact", amounts{"memory": 1<<43 + 2}, nil, amounts{"memory": 1<<42 + 1}, nil, 2},
		{"usage past the total", amounts{"CPU": 1}, amounts{"CPU": 2}, amounts{"CPU": 1}, nil, 0},
		{"a missing resource", amounts{"CPU": 1}, nil, amounts{"disk": 1}, nil, 0},
		{"nothing always fits", nil, nil, amounts{"CPU": 0}, nil, 1000},
		{"a fraction fits on one device", amounts{"GPU": 2}, amounts{"GPU": 1.2}, amounts{"GPU": 0.6}, []float64{0.6, 0.6}, 0},
		{"usage fills devices in order", amounts{"TPU": 2}, amounts{"TPU": 1.2}, amounts{"TPU": 0.6}, nil, 1},
		{"whole devices are untouched", amounts{"GPU": 4}, amounts{"GPU": 0.1}, amounts{"GPU": 2}, nil, 1},
		{"a short layout", amounts{"GPU": 3}, amounts{"GPU": 1.5}, amounts{"GPU": 1}, []float64{0.5}, 1},
		{"an implicit resource", nil, nil, amounts{implicit: 0.25}, nil, 4},
		{"an implicit resource in use", nil, amounts{implicit: 0.5}, amounts{implicit: 0.25}, nil, 2},
	} {
		for _, crowded := range []bool{false, true} { // a space with many names looks them up in another way
			var space resources.Space
			if crowded {
				space.Need(amounts{"a": 1, "b": 1, "c": 1, "d": 1, "e": 1, "f": 1, "g": 1, "h": 1, "i": 1})
			}
			need := space.Need(tc.need)
			room := space.Room(tc.total, tc.used, []*apiv1.Devices{{Resource: "GPU", Used: tc.layout}})
			if fit, taken := room.Fit(need, 1000), room.Take(need, 1000); fit != tc.want || taken != tc.want {
				t.Errorf("%s: %d fit and %d are taken, want %d", tc.name, fit, taken, tc.want)
			}
			if tc.want < 1000 && room.Fit(need, 1) > 0 {
				t.Errorf("%s: there is room left", tc.name)
			}
		}
	}
}

func TestAFractionGoesToTheFullestDevice(t *testing.T) {
	var space resources.Space
	need := space.Need(amounts{"GPU": 0.3})
	room := space.Room(amounts{"GPU": 3}, nil, []*apiv1.Devices{{Resource: "GPU", Used: []float64{0, 0.8, 0.4}}})
	got := make([]int64, 3)
	room.TakeOn(need, 3, func(device int, count int64) { got[device] += count })
	if want := []int64{1, 0, 2}; !slices.Equal(got, want) {
		t.Errorf("pieces by device = %v, want %v", got, want)
	}
}

func selector(text string) (resources.Selector, error) {
	return resources.SelectorOf(&apiv1.Request{Selector: map[string]string{"zone": text}})
}

func TestSelectors(t *testing.T) {
	for text, want := range map[string][3]bool{ // for zone a, zone b and no zone
		"a": {true, false, false}, "!a": {false, true, true}, "in(b, a)": {true, true, false}, "!in(a,b)": {false, false, true},
	} {
		s, err := selector(text)
		a, b := map[string]string{"zone": "a"}, map[string]string{"zone": "b"}
		if got := [3]bool{s.Matches(nil, a), s.Matches(b, a), s.Matches()}; err != nil || got != want {
			t.Errorf("%q passes %v (%v), want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"!", "!!a", "in(a", "in()", "in(a,)", "a,b", "in(a)b", "notin(a)"} {
		if _, err := selector(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"a", "!a", "in(a,b)", "!in(a, b)", "in(", "", "!in())"} {
		f.Add(seed, "a")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		s, err := selector(text)
		if err != nil {
			return
		}
		labels := map[string]string{"zone": value}
		again, err := selector(strings.TrimPrefix(s.String(), "zone="))
		if err != nil || again.Matches(labels) != s.Matches(labels) {
			t.Errorf("%q prints as %q, which means something else (%v)", text, s, err)
		}
	})
}

func TestValidation(t *testing.T) {
	for want, err := range map[string]error{
		"is NaN":       resources.ValidateRequest(&apiv1.Request{Resources: amounts{"CPU": math.NaN()}}),
		"is -1":        resources.ValidateRequest(&apiv1.Request{Resources: amounts{"CPU": -1}}),
		"count is -2":  resources.ValidateRequest(&apiv1.Request{Count: new(int64(-2))}),
		"GPU is 1.5":   resources.ValidateRequest(&apiv1.Request{Resources: amounts{"GPU": 1.5}}),
		"at most 1024": resources.ValidateTotal(amounts{"GPU": 1025}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestDescribeRequest(t *testing.T) {
	request := &apiv1.Request{Resources: amounts{"memory": 16 << 30, "GPU": 0.5, "CPU": 4, "disk": 0}, Selector: map[string]string{"zone": "!in(b,a)"}}
	if got, want := resources.DescribeRequest(request), "4 CPU, 0.5 GPU, 16 GiB memory with zone=!in(a,b)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
