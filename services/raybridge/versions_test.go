package raybridge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/api/ray"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (w *world) lastDemandSection() *apiv1.DemandSection {
	for _, report := range slices.Backward(w.reports) {
		if report.GetDemand() != nil {
			return report.GetDemand()
		}
	}
	return nil
}

func TestRequestResourcesIsReadFromItsKeyWithoutTheFlag(t *testing.T) {
	twoCPUs := []*apiv1.Request{{Resources: oneCPU, Count: new(int64(2))}}
	for _, tc := range []struct {
		name, flag string
		texts      []string
		want       []*apiv1.Request
		warnings   []string
	}{
		{"as 2.39 and 2.54 write it", "0", []string{`[{"CPU": 1}, {"CPU": 1.0}]`}, twoCPUs, []string{warnV2Off}},
		{
			"as 2.52 writes it", "0",
			[]string{`[{"resources": {"CPU": 1}, "label_selector": {"zone": "!in(a, b)"}}]`},
			[]*apiv1.Request{{
				Resources: oneCPU, Count: new(int64(1)),
				Constraints: []*apiv1.LabelConstraint{{Key: "zone", Values: []string{"a", "b"}, Negated: true}},
			}},
			[]string{warnV2Off},
		},
		{"lifted", "0", []string{`[{"CPU": 1}]`, `[]`}, nil, []string{warnV2Off}},
		{"unreadable", "0", []string{`[{"CPU": 1}, {"CPU": 1}]`, `[{"CPU": "1"}]`}, twoCPUs, []string{warnFloorUnreadable, warnV2Off}},
		{"with the flag, the key is a copy that may be old", "1", []string{`[{"CPU": 1}]`}, nil, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.kv[v2FlagKey] = tc.flag
				w.start(Options{})
				for _, text := range tc.texts {
					w.after(3*time.Second, func() { w.kv[floorKey] = text })
				}
				w.after(3*time.Second, func() {
					same := func(a, b *apiv1.Request) bool { return proto.Equal(a, b) }
					if got := w.lastDemandSection().GetMinimum(); !slices.EqualFunc(got, tc.want, same) {
						t.Errorf("the floor is %v, want %v", got, tc.want)
					}
					w.wantWarnings(tc.warnings...)
				})
			})
		})
	}
}

func TestATopologyGroupBuysItsNodesAndIsNamed(t *testing.T) {
	// The bytes are built from Ray's field numbers, and not from our own declaration of them.
	wrap := func(number protowire.Number, inner []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), inner)
	}
	choice := &ray.BundleSelector{}
	if err := proto.Unmarshal(wrap(2, wrap(1, wrap(1, []byte("ray.io/gpu-domain")))), choice); err != nil {
		t.Fatal(err)
	}
	choice.ResourceRequests = []*ray.ResourceRequest{{ResourcesBundle: amounts{"GPU": 4}}}
	inWorld(t, func(t *testing.T, w *world) {
		w.state.PendingGangResourceRequests = []*ray.GangResourceRequest{{Details: "abc:PACK|PENDING", BundleSelectors: []*ray.BundleSelector{choice}}}
		w.start(Options{})
		w.after(5*time.Second, func() {
			w.wantWarnings(warnSetAside)
			if log := w.log.String(); !strings.Contains(log, "topology") || !strings.Contains(log, "ray.io/gpu-domain") || !strings.Contains(log, "abc") {
				t.Errorf("the log is %s", log)
			}
			if gangs := w.lastDemandSection().GetGangs(); len(gangs) != 1 {
				t.Errorf("the gangs are %v", gangs)
			}
		})
	})
}

func TestAPassiveGCSGivesNoView(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.failing["GetClusterStatus"] = status.Error(codes.Unavailable, "this GCS is passive")
		w.start(Options{})
		w.after(5*time.Second, func() {
			w.wantWarnings(warnUnreachable)
			if slices.ContainsFunc(w.reports, hasView) || !strings.Contains(w.log.String(), "is passive") {
				t.Errorf("the reports are %v, and the log %s", w.reports, w.log.String())
			}
		})
	})
}
