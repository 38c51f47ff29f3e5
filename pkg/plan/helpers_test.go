package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan"
)

// scenario reads a snapshot from statements such as "type g CPU=4 GPU=1 | max_workers:2", "node a g | idle_seconds:9",
// "demand 3 GPU=0.5", "gang g STRICT_PACK 2 CPU=1", "config | ..." and "snapshot | ...". After the bar comes protobuf
// text for the statement's message. A word such as @zone=a is a label or a selector; a node's amounts are its usage.
func scenario(t testing.TB, text string) *apiv1.Snapshot {
	t.Helper()
	s := &apiv1.Snapshot{Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{}}}
	for statement := range strings.SplitSeq(text, ";") {
		head, fields, _ := strings.Cut(statement, "|")
		words := strings.Fields(head)
		amounts, labels := pairs(t, words)
		request := func(count string) *apiv1.Request {
			return &apiv1.Request{Resources: amounts, Selector: labels, Count: new(int64(number(t, count)))}
		}
		var message proto.Message
		switch words[0] {
		case "type":
			s.Config.NodeTypes[words[1]] = &apiv1.NodeType{Resources: amounts, Labels: labels}
			message = s.Config.NodeTypes[words[1]]
		case "node":
			s.Nodes, message = appended(s.Nodes, &apiv1.Node{Id: words[1], NodeType: words[2], Used: amounts, Labels: labels})
		case "demand":
			s.Demand, message = appended(s.Demand, request(words[1]))
		case "minimum":
			s.Minimum, message = appended(s.Minimum, request(words[1]))
		case "headroom":
			s.Config.Headroom, message = appended(s.Config.Headroom, request(words[1]))
		case "gang":
			strategy := apiv1.Gang_Strategy(apiv1.Gang_Strategy_value[words[2]])
			s.Gangs, message = appended(s.Gangs, &apiv1.Gang{Id: words[1], Strategy: strategy, Bundles: []*apiv1.Request{request(words[3])}})
		case "config":
			message = s.Config
		default:
			message = s
		}
		more := message.ProtoReflect().New().Interface()
		if err := prototext.Unmarshal([]byte(fields), more); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
		proto.Merge(message, more)
	}
	return s
}

func appended[M proto.Message](list []M, m M) ([]M, proto.Message) { return append(list, m), m }

func pairs(t testing.TB, words []string) (amounts map[string]float64, labels map[string]string) {
	amounts, labels = map[string]float64{}, map[string]string{}
	for _, word := range words {
		name, value, isPair := strings.Cut(word, "=")
		if label, isLabel := strings.CutPrefix(name, "@"); isLabel {
			labels[label] = value
		} else if isPair {
			amounts[name] = number(t, value)
		}
	}
	return amounts, labels
}

func number(t testing.TB, text string) (value float64) {
	if _, err := fmt.Sscan(text, &value); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return value
}

func launched(p *apiv1.Plan) map[string]int64 {
	counts := map[string]int64{}
	for _, launch := range p.GetLaunch() {
		counts[launch.GetNodeType()] += launch.GetCount()
	}
	return counts
}

// summary is a plan without its sentences.
func summary(p *apiv1.Plan) string {
	var launches, ends, unmet []string
	counts := launched(p)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		launches = append(launches, fmt.Sprintf("launch %d %s", counts[name], name))
	}
	for _, row := range p.GetTerminate() {
		ends = append(ends, fmt.Sprintf("end %s %v", row.GetId(), row.GetCause()))
	}
	slices.Sort(ends)
	for _, row := range p.GetUnmet() {
		unmet = append(unmet, fmt.Sprintf("unmet %d %s %v", row.GetCount(), row.GetRequest(), row.GetCause()))
	}
	return strings.Join(slices.Concat(launches, ends, unmet), "; ")
}

// checked plans a snapshot, and fails the test if the plan breaks a rule.
func checked(t testing.TB, s *apiv1.Snapshot) *apiv1.Plan {
	t.Helper()
	return checkedWith(t, s, plan.Options{})
}

func checkedWith(t testing.TB, s *apiv1.Snapshot, options plan.Options) *apiv1.Plan {
	t.Helper()
	options.Placements, options.Explain = true, true
	p := plan.Decide(s, options)
	for _, fault := range faults(s, p) {
		t.Errorf("invalid plan (%s): %s", summary(p), fault)
	}
	return p
}

// applied returns the snapshot once the ledger has taken a plan.
func applied(s *apiv1.Snapshot, p *apiv1.Plan) *apiv1.Snapshot {
	s = proto.CloneOf(s)
	s.Tick++
	for _, node := range s.GetNodes() {
		if slices.ContainsFunc(p.GetTerminate(), func(row *apiv1.Termination) bool { return row.GetId() == node.GetId() }) {
			node.State = apiv1.Node_TERMINATED
		}
	}
	for row, launch := range p.GetLaunch() {
		name := launch.GetNodeType()
		for i := range launch.GetCount() {
			node := &apiv1.Node{
				Id: fmt.Sprint("bought-", s.Tick, name, "-", row, "-", i), NodeType: name, State: apiv1.Node_QUEUED,
				Instance: &apiv1.Instance{DecisionTick: s.Tick, Offering: launch.GetOffering()},
			}
			if size := s.GetConfig().GetNodeTypes()[name].GetGroupSize(); size > 1 {
				node.Group = fmt.Sprint("group-", s.Tick, name, "-", row, "-", i/size)
			}
			s.Nodes = append(s.Nodes, node)
		}
	}
	return s
}
