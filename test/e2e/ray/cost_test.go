//go:build e2e

package ray_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tickscale/tickscale/internal/history/record"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

// billsTwoTeams has two jobs share one node, and reads their cost only after a kill -9.
func (c cluster) billsTwoTeams(t *testing.T) {
	vision, speech := c.head.StartJob(t, "team=vision"), c.head.StartJob(t, "team=speech")
	vision.Tasks(t, "three", 1, options{"num_cpus": 3})
	vision.AwaitStarted(t, 1, "three")
	speech.Actors(t, "one", 1, options{"num_cpus": 1})
	shared := c.AwaitSnapshot(t, "both teams on one node", func(s *apiv1.Snapshot) error {
		var teams []string
		for _, node := range raytest.Workers(s) {
			for _, piece := range node.GetWork() {
				teams = append(teams, piece.GetOwner().GetMetadata()["team"])
			}
		}
		if len(raytest.Workers(s)) != 1 || !slices.Contains(teams, "vision") || !slices.Contains(teams, "speech") {
			return fmt.Errorf("the workers are %v", raytest.Workers(s))
		}
		return nil
	}).GetTime().AsTime().Truncate(record.FinestStep).Add(record.FinestStep)
	killed := c.AwaitSnapshot(t, "the time for two writes of the history", func(s *apiv1.Snapshot) error {
		if passed := s.GetTime().AsTime().Sub(shared); passed < 12*time.Second {
			return fmt.Errorf("%v have passed", passed)
		}
		return nil
	}).GetTime().AsTime()
	c.Kill()
	c.Process = c.Again()
	c.Snapshot(t)

	since, report := shared.Format(time.RFC3339Nano), &apiv1.GetCostResponse{}
	text := c.Run(t, "cost", "--since", since, "--until", killed.Format(time.RFC3339Nano), "--by", "metadata:team", "-o", "json")
	if err := protojson.Unmarshal([]byte(text), report); err != nil {
		t.Fatal(err)
	}
	costs := map[string]float64{}
	for _, row := range report.GetRows() {
		costs[row.GetName()] = row.GetCost()
	}
	const aSecond = 3.0 / 3600 // of the type large
	if costs["speech"] < aSecond/4 || math.Abs(costs["vision"]/costs["speech"]-3) > 0.15 || costs["vision"]+costs["speech"] > aSecond*killed.Sub(shared).Seconds() {
		t.Errorf("want 3 to 1 of one node's price, got %s", text)
	}
	t.Logf("vision paid %v and speech %v of %v", costs["vision"], costs["speech"], report.GetTotal())

	week := c.Run(t, "workload", "--since", since)
	t.Log(week)
	if strings.Count(week, "e,3,,") != 1 || strings.Count(week, "e,1,,") != 1 { // the CPUs follow true or false
		t.Errorf("the workload should have each piece once, across the restart:\n%s", week)
	}
	wantText(t, "simulate", harness.Run(t, harness.Tickscale(t, "simulate",
		"--config", harness.WriteFile(t, "cluster.yaml", config), "--workload", harness.WriteFile(t, "week.csv", week))), "pieces of work")
	vision.Cancel(t, "three")
	speech.Cancel(t, "one")
}
