package stepper

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const boot = 30 * time.Second

// market is one type with 60 offerings: ten instance types of rising price, in three zones, spot and on-demand.
type market struct {
	*testing.T
	world   *simworld.World
	stepper *Stepper
	now     time.Time
	fate    func(offering string) simworld.Fate
	calls   []*apiv1.LaunchRequest
	started int
}

func newMarket(t *testing.T, edit func(*apiv1.NodeType)) *market {
	gpu := &apiv1.NodeType{Offerings: map[string]*apiv1.Offering{}, AllOrNothing: true, Labels: map[string]string{"team": "a"}}
	for i := range 10 {
		for _, zone := range []string{"a", "b", "c"} {
			for market, share := range map[apiv1.Offering_Market]float64{apiv1.Offering_SPOT: 0.3, apiv1.Offering_ON_DEMAND: 1} {
				gpu.Offerings[fmt.Sprintf("m%d/%v/%s", i, market, zone)] = &apiv1.Offering{
					InstanceType: fmt.Sprint("m", i), Market: market, Zone: zone, Quota: market.String(),
					Resources: map[string]float64{"GPU": 1, "CPU": float64(4 + i)}, PricePerHour: new(share * (1 + 0.2*float64(i))),
				}
			}
		}
	}
	if edit != nil {
		edit(gpu)
	}
	m := &market{T: t, now: time.Unix(1e9, 0), fate: func(string) simworld.Fate { return simworld.Fate{} }}
	m.stepper = New(&apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"gpu": gpu}, Consolidation: &apiv1.Consolidation{Mode: apiv1.Consolidation_MOVE}})
	m.world = simworld.New(simworld.Options{
		ListsWork: true,
		Fate: func(name string) simworld.Fate {
			fate := m.fate(name)
			fate.Boot = boot
			return fate
		},
		Observe: func(e simworld.Event) {
			if e.Kind == simworld.Launched {
				m.started++
			}
		},
	})
	m.world.AddNode(m.now, simworld.OwnNode{ID: "head", Head: true})
	return m
}

// befalls gives a fate to the offerings whose names contain some text.
func (m *market) befalls(text string, fate simworld.Fate) {
	m.fate = func(name string) simworld.Fate {
		if strings.Contains(name, text) {
			return fate
		}
		return simworld.Fate{}
	}
}

func refused(class apiv1.Failure_Class) simworld.Fate {
	return simworld.Fate{Failure: &apiv1.Failure{Class: class, Message: "no"}}
}

func gpus(count int64) *apiv1.Request {
	return &apiv1.Request{Resources: map[string]float64{"GPU": 1}, Count: &count}
}

func (m *market) submit(job simworld.Job) {
	job.Name, job.Duration = "job", simworld.Forever
	if _, err := m.world.Submit(m.now, job); err != nil {
		m.Fatal(err)
	}
}

func (m *market) run(span time.Duration) {
	for end := m.now.Add(span); m.now.Before(end); m.now = m.now.Add(max(10*time.Second, span/200)) {
		m.world.Advance(m.now)
		var results []*apiv1.LaunchResult
		var answers []*apiv1.DrainAnswer
		for {
			out, err := m.stepper.Step(Input{
				Time: m.now, Results: results, List: &apiv1.ListResponse{Machines: m.world.List(m.now, "")},
				Report: &apiv1.ReportRequest{
					Source: "test", Nodes: &apiv1.NodesSection{Nodes: m.world.Nodes()}, Demand: m.world.Demand(), DrainAnswers: answers,
					Framework: m.world.Framework("test"),
				},
			})
			if err != nil {
				m.Fatal(err)
			}
			if results, answers = nil, nil; !out.Acts() {
				break
			}
			for _, call := range out.Launch {
				m.calls, results = append(m.calls, call), append(results, m.world.Launch(m.now, call).GetResults()...)
			}
			for _, node := range out.Drain {
				drain := node.GetInstance().GetDrain()
				accepted, _ := m.world.Drain(m.now, node.GetFrameworkId(), drain.GetForce())
				answers = append(answers, &apiv1.DrainAnswer{DrainId: drain.GetId(), Accepted: accepted})
			}
			m.world.Terminate(m.now, "", out.Terminate)
		}
	}
}

// expect checks how many pieces run, and that so many machines exist whose offerings contain some text, and no other.
func (m *market) expect(running int64, text string, machines int) {
	m.Helper()
	var got []string
	for _, machine := range m.world.List(m.now, "") {
		got = append(got, machine.GetOffering())
	}
	other := slices.ContainsFunc(got, func(name string) bool { return !strings.Contains(name, text) })
	if m.world.Counts().Running != running || len(got) != machines || other {
		m.Errorf("%d pieces run on %v, want %d on %d of %q", m.world.Counts().Running, got, running, machines, text)
	}
}

func (m *market) expectAtMost(what string, got, most int) {
	if m.Helper(); got > most {
		m.Errorf("%d %s, want at most %d", got, what, most)
	}
}

func TestAStockOutRestsOneOffering(t *testing.T) {
	m := newMarket(t, nil)
	m.befalls("m0/SPOT/a", refused(apiv1.Failure_STOCK_OUT))
	m.submit(simworld.Job{Request: gpus(6)})
	m.run(10 * time.Second)
	if scores := m.stepper.Snapshot().GetAvailability(); len(scores) != 1 || scores["gpu@m0/SPOT/a"] != 0 {
		t.Errorf("the availability is %v", scores)
	}
	m.run(time.Minute)
	m.expect(6, "m0/SPOT", 6)
}

func TestARefusedMarketGivesWayInFewCallsAndGetsItsWorkBack(t *testing.T) {
	for class, mostCalls := range map[apiv1.Failure_Class]int{
		apiv1.Failure_STOCK_OUT: 9, apiv1.Failure_QUOTA: 6, apiv1.Failure_CONFIGURATION: 9,
	} {
		t.Run(class.String(), func(t *testing.T) {
			m := newMarket(t, nil)
			m.befalls("SPOT", refused(class))
			m.submit(simworld.Job{Request: gpus(6), Restartable: true})
			m.run(10 * time.Second)
			m.expect(0, "m0/ON_DEMAND", 6)
			m.expectAtMost("calls", len(m.calls), mostCalls)
			m.run(time.Hour)
			m.expect(6, "m0/ON_DEMAND", 6)
			m.expectAtMost("calls in an hour", len(m.calls), 200)
			m.befalls("", simworld.Fate{})
			m.run(2 * time.Hour)
			m.expect(6, "SPOT", 6)
		})
	}
}

func TestWhatIsLeftOfAQuotaGoesToASmallerOffering(t *testing.T) {
	m := newMarket(t, func(gpu *apiv1.NodeType) {
		for name, o := range gpu.GetOfferings() {
			if o.GetInstanceType() == "m9" {
				o.Resources["CPU"] = 2 // the dearest is the smallest
			}
			if o.GetMarket() == apiv1.Offering_SPOT {
				delete(gpu.Offerings, name)
			}
		}
	})
	m.fate = func(name string) simworld.Fate {
		if strings.Contains(name, "m9") {
			return simworld.Fate{}
		}
		return refused(apiv1.Failure_QUOTA)
	}
	m.submit(simworld.Job{Request: gpus(1)})
	m.run(2 * time.Minute)
	m.expect(1, "m9", 1)
	m.expectAtMost("calls", len(m.calls), 2)
}

func TestABrokenTypeCostsNoMoreForHavingManyOfferings(t *testing.T) {
	for name, fate := range map[string]simworld.Fate{
		"never joins": {NeverJoins: true},
		"has no GPU":  {Resources: map[string]float64{"CPU": 16}},
		"wrong label": {Labels: map[string]string{"team": "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			m, request := newMarket(t, nil), gpus(1)
			request.Selector = map[string]string{"team": "a"}
			m.befalls("", fate)
			m.submit(simworld.Job{Request: request})
			m.run(12 * time.Hour)
			m.expectAtMost("machines", m.started, 8)
		})
	}
}

func TestABrokenInstanceTypeGivesWayToAnother(t *testing.T) {
	for name, fate := range map[string]simworld.Fate{
		"never joins": {NeverJoins: true},
		"too small":   {Resources: map[string]float64{"CPU": 3, "GPU": 1}},
		"has no GPU":  {Resources: map[string]float64{"CPU": 4}},
	} {
		t.Run(name, func(t *testing.T) {
			m, request := newMarket(t, nil), gpus(1)
			request.Resources["CPU"] = 4
			m.befalls("m0/", fate)
			m.submit(simworld.Job{Request: request})
			m.run(45 * time.Minute)
			m.expect(1, "m1/SPOT", 1)
			m.expectAtMost("machines", m.started, 2)
		})
	}
}

func TestAGangCostsNothingUntilOneZoneHasAllOfIt(t *testing.T) {
	m := newMarket(t, func(gpu *apiv1.NodeType) {
		for name, o := range gpu.GetOfferings() {
			if o.GetInstanceType() != "m0" || o.GetMarket() == apiv1.Offering_SPOT {
				delete(gpu.Offerings, name)
			}
		}
	})
	for _, zone := range []string{"a", "b", "c"} {
		m.world.SetStock("gpu@m0/ON_DEMAND/"+zone, 3)
	}
	m.submit(simworld.Job{Gang: &apiv1.Gang{Bundles: []*apiv1.Request{gpus(4)}}})
	m.run(3 * time.Hour)
	m.expectAtMost("machines", m.started, 0)
	m.world.SetStock("gpu@m0/ON_DEMAND/b", 4)
	m.run(3*time.Minute + 2*boot) // each zone has its turn
	m.expect(4, "m0/ON_DEMAND/b", 4)
}

func TestAnInterruptedPoolIsNotBoughtAgainAtOnce(t *testing.T) {
	m := newMarket(t, func(gpu *apiv1.NodeType) { *gpu.Offerings["m0/SPOT/a"].PricePerHour = 0.2 })
	m.submit(simworld.Job{Request: gpus(1)})
	m.run(10 * time.Minute)
	m.expect(1, "m0/SPOT/a", 1)
	m.world.Reclaim(m.now, m.world.List(m.now, "")[0].GetId())
	m.run(4 * time.Minute)
	m.expect(1, "m0/SPOT/b", 1)
}

func TestABrokenFamilyGivesWayToAnother(t *testing.T) {
	m := newMarket(t, func(gpu *apiv1.NodeType) {
		for _, o := range gpu.GetOfferings() {
			if o.Accelerator = "new"; o.GetInstanceType() >= "m8" {
				o.Accelerator = "old"
			}
		}
	})
	m.fate = func(name string) simworld.Fate {
		if name >= "gpu@m8" {
			return simworld.Fate{}
		}
		return simworld.Fate{Resources: map[string]float64{"CPU": 16}}
	}
	m.submit(simworld.Job{Request: gpus(1)})
	m.run(20 * time.Minute)
	m.expect(1, "m8", 1)
	m.expectAtMost("machines", m.started, 3)
}

func TestANodeWithoutAGPUDoesNotVouchForThoseThatShouldHaveOne(t *testing.T) {
	m := newMarket(t, func(gpu *apiv1.NodeType) {
		gpu.Offerings["cpu"] = &apiv1.Offering{Resources: map[string]float64{"CPU": 64}, PricePerHour: new(2.0)}
	})
	m.befalls("@m", simworld.Fate{Resources: map[string]float64{"CPU": 16}})
	m.submit(simworld.Job{Request: gpus(10)})
	for range 12 {
		m.submit(simworld.Job{Request: &apiv1.Request{Resources: map[string]float64{"CPU": 64}}})
		m.run(10 * time.Minute)
	}
	m.expectAtMost("machines", m.started, 12+2*10+3) // two instance types show the fault, and three more are tried
}

func TestABatchThatCannotBeFilledHoldsUpNothingElse(t *testing.T) {
	for name, offerings := range map[string]bool{"with offerings": true, "without": false} {
		for _, other := range []string{"CPU", "GPU", "min_workers"} {
			t.Run(name+", "+other, func(t *testing.T) {
				m := newMarket(t, func(gpu *apiv1.NodeType) {
					if !offerings {
						gpu.Offerings, gpu.Resources = nil, map[string]float64{"CPU": 4, "GPU": 1}
					}
					if other == "min_workers" {
						gpu.MinWorkers = new(int64(1))
					}
				})
				m.stepper.config.UpscalingSpeed = new(1.0)
				m.world.SetStock("gpu", 3)
				m.submit(simworld.Job{Gang: &apiv1.Gang{Bundles: []*apiv1.Request{gpus(8)}}})
				running := int64(0)
				if other != "min_workers" {
					m.submit(simworld.Job{Request: &apiv1.Request{Resources: map[string]float64{other: 1}}})
					running++
				}
				m.run(3 * time.Minute)
				m.expect(running, "", 1)
			})
		}
	}
}

func TestMinWorkersMakesWayForALargeNodeAndThenGetsACheapOneBack(t *testing.T) {
	for _, most := range []int64{1, 2} {
		m := newMarket(t, func(gpu *apiv1.NodeType) { gpu.MinWorkers, gpu.MaxWorkers = new(int64(1)), &most })
		m.run(10 * time.Minute)
		m.expect(0, "m0/SPOT", 1)
		m.submit(simworld.Job{Request: &apiv1.Request{Resources: map[string]float64{"CPU": 13}}})
		m.run(10 * time.Minute)
		m.expect(1, "m9/SPOT", 1)
		if m.world.Cancel(m.now, 1); most > 1 {
			m.run(time.Hour)
			m.expect(0, "m0/SPOT", 1)
			m.expectAtMost("machines", m.started, 3)
		}
	}
}

func TestANodeKeepsItsMarketAndSizeWhenItsOfferingIsDelisted(t *testing.T) {
	m := newMarket(t, func(gpu *apiv1.NodeType) {
		gpu.MaxSpotShare = new(0.5)
		gpu.Offerings["large"] = &apiv1.Offering{Market: apiv1.Offering_SPOT, Resources: map[string]float64{"GPU": 8}, PricePerHour: new(0.1)}
	})
	m.submit(simworld.Job{Request: &apiv1.Request{Resources: map[string]float64{"CPU": 4}}})
	m.run(time.Minute)
	m.submit(simworld.Job{Request: &apiv1.Request{Resources: map[string]float64{"GPU": 8}}})
	m.submit(simworld.Job{Request: gpus(1)})
	m.run(10 * time.Second)
	m.stepper.config = proto.CloneOf(m.stepper.config)
	delete(m.stepper.config.NodeTypes["gpu"].Offerings, "large")
	if _, err := m.stepper.apply(core.SetConfig{SetConfigRequest: &internalv1.SetConfigRequest{Config: m.stepper.config}}); err != nil {
		t.Fatal(err)
	}
	if m.run(10 * time.Second); len(m.stepper.Unmet()) > 0 {
		t.Errorf("the node on its way is no room: %v", m.stepper.Unmet())
	}
	m.submit(simworld.Job{Request: gpus(1)})
	m.run(10 * time.Second)
	if last := m.calls[len(m.calls)-1].GetOffering(); m.started != 3 || !strings.Contains(last, "ON_DEMAND") {
		t.Errorf("machine %d is %s, want the third on-demand", m.started, last)
	}
}

func TestAMachineIsPricedAsTheOfferingThatItIsNowListedUnder(t *testing.T) {
	m := newMarket(t, func(gpu *apiv1.NodeType) {
		gpu.Offerings["reserved"] = &apiv1.Offering{Market: apiv1.Offering_RESERVED, Resources: map[string]float64{"GPU": 1}}
	})
	m.submit(simworld.Job{Request: gpus(1)})
	m.run(time.Minute)
	m.expect(1, "reserved", 1)
	machines := m.world.List(m.now, "")
	machines[0].Offering = "m0/ON_DEMAND/a"
	if _, err := m.stepper.Step(Input{Time: m.now, List: &apiv1.ListResponse{Machines: machines}}); err != nil {
		t.Fatal(err)
	}
	if snapshot := m.stepper.Snapshot(); policy.NodePrice(snapshot.GetConfig(), snapshot.GetNodes()[0]) != 1 {
		t.Errorf("%v does not cost 1 an hour", snapshot.GetNodes()[0])
	}
}
