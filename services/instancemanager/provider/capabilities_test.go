package provider

import (
	"strings"
	"testing"
	"time"
)

type plain struct{ Provider }

type batching struct{ Provider }

func (batching) MaxBatch() int { return 7 }

type scaling struct {
	Provider
	Scaler
}

type stating struct {
	Provider
	stated Capabilities
}

func (s stating) Capabilities() Capabilities { return s.stated }

func TestCapabilitiesOfAProviderThatStatesNone(t *testing.T) {
	for p, want := range map[Provider]Capabilities{
		plain{}:    {Keyed: true, ListLag: MaxListLag},
		batching{}: {MaxBatch: 7, Keyed: true, ListLag: MaxListLag},
		scaling{}:  {},
	} {
		if got, err := CapabilitiesOf(p), CheckCapabilities(p); got != want || err != nil {
			t.Errorf("%T: got %+v, %v; want %+v", p, got, err, want)
		}
	}
}

func TestCapabilitiesThatCannotBeHonoured(t *testing.T) {
	type statingScaler struct {
		stating
		Scaler
	}
	for p, want := range map[Provider]string{
		stating{}: "either have keys",
		statingScaler{stating: stating{stated: Capabilities{Keyed: true}}}:          "either have keys",
		stating{stated: Capabilities{Keyed: true, ListLag: time.Hour}}:              "waits only 5m",
		statingScaler{stating: stating{stated: Capabilities{ListLag: time.Second}}}: "must not lag",
	} {
		if err := CheckCapabilities(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", p, err, want)
		}
	}
}
