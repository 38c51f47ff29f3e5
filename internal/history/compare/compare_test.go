package compare

import (
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/history/worksheet"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// For 10 hours, the other autoscaler kept a node at 9 an hour. It held two actors for the first hour, and then only the
// small one. An hour near the end was not recorded, so that cost 81.
func TestTheReplaysCountTheRecordedHours(t *testing.T) {
	start := time.Date(2030, time.March, 1, 0, 0, 0, 0, time.UTC)
	hour := func(n float64) time.Time { return start.Add(time.Duration(n * float64(time.Hour))) }
	sheet := worksheet.New(period.Period{Since: start, Until: hour(10)})
	for i, piece := range []struct{ cpus, until float64 }{{7, 1}, {1, 10}} {
		sheet.Add(&apiv1.Run{
			Work: &apiv1.Work{Resources: map[string]float64{"CPU": piece.cpus}, Movable: true}, IdHash: uint32(i + 1),
			ArrivedAt: timestamppb.New(start), StartedAt: timestamppb.New(hour(0.05)), EndedAt: timestamppb.New(hour(piece.until)),
		})
	}
	nodeType := func(cpus, price float64) *apiv1.NodeType {
		return &apiv1.NodeType{Resources: map[string]float64{"CPU": cpus}, PricePerHour: &price}
	}
	report, err := Run(t.Context(), Input{
		Work: sheet, BootTime: time.Minute,
		Cost:   &apiv1.GetCostResponse{Total: new(81.0), Gaps: period.Set{{Since: hour(7), Until: hour(8)}}.Proto()},
		Config: &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"dear": nodeType(8, 9), "large": nodeType(8, 4), "small": nodeType(1, 1)}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	// One large node for 9 hours. The work ends 2 minutes sooner, and the node is then idle.
	if off := report.WithoutConsolidation; math.Abs(off.Cost-36) > 1e-6 || off.Wait.Max != 60 || report.Recorded.Wait.P50 != 180 {
		t.Errorf("without consolidation: %+v, with the waits %+v against %+v", off, off.Wait, report.Recorded.Wait)
	}
	// The large node for an hour and a small one for 8 make 12, and waiting for the move costs a little more.
	if on := report.WithConsolidation; on.Cost < 12 || on.Cost > 15 || on.Moves != 1 {
		t.Errorf("with consolidation: %+v", on)
	}
	for _, want := range []string{"The workers cost 81.00", "-55.6%", "Nothing was recorded for 1h"} {
		if text := report.Text(0); !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
