package archive

import (
	"bytes"
	"compress/gzip"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/history/bill"
	"github.com/tickscale/tickscale/internal/history/period"
	"github.com/tickscale/tickscale/internal/history/record"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// checkSmallHistory has the sums of writeSmallHistory, as worked out on paper.
//
//	0-10     1.00 booting
//	10-40    3.00, half of it stranded; of the other 1.50, train pays 3/4 = 1.125 and tune 0.375
//	40-60    2.00 idle
//	60-90    3.00, none of it stranded; train weighs 1 and tune 1/4, so they pay 2.40 and 0.60
//	         1.00, half of it stranded; of the other 0.50, the replica pays 10/25 = 0.20, and 0.30 is unattributed
//	100-120  2.00 unattributed
func checkSmallHistory(t *testing.T, a *Archive) {
	t.Helper()
	expectCost(t, a, period.All, bill.ByJob, 12, map[string]float64{
		"JOB train": 3.525, "JOB idle": 0.975, "~SERVICE shop/model": 0.2,
		"OVERHEAD booting": 1, "OVERHEAD idle": 2, "~OVERHEAD stranded": 2, "~OVERHEAD unattributed": 2.3,
	})
	expectCost(t, a, period.All, bill.ByMetadata("team"), 12, map[string]float64{
		"METADATA vision": 3.525, "METADATA speech": 0.975, "~OTHER (no team)": 0.2,
		"OVERHEAD booting": 1, "OVERHEAD idle": 2, "~OVERHEAD stranded": 2, "~OVERHEAD unattributed": 2.3,
	})
	expectCost(t, a, period.All, bill.ByType, 12, map[string]float64{"TYPE big": 11, "~TYPE guess": 1})
	expectCost(t, a, period.All, bill.ByDay, 12, map[string]float64{"DAY 2030-03-01": 6, "~DAY 2030-03-02": 6})
	expectCost(t, a, period.Period{Since: at(7.5), Until: at(20)}, bill.ByJob, 1.25, map[string]float64{
		"OVERHEAD booting": 0.25, "OVERHEAD stranded": 0.5, "JOB train": 0.375, "JOB idle": 0.125,
	})
	report := cost(t, a, period.All, bill.ByJob)
	if gaps := period.SetOf(report.GetGaps()); !slices.Equal(gaps, period.Set{{Since: at(90), Until: at(100)}}) || report.GetEstimatedCost() != 1 {
		t.Errorf("the gaps are %v, and %v is estimated", gaps, report.GetEstimatedCost())
	}

	if diff := cmp.Diff([]string{
		"nothing was recorded for 10m, from 2030-03-02 00:30:00 UTC", "the view is stale: ",
		"guess-1 is gone: it left the ledger while nothing was recorded",
	}, events(t, a, period.Period{Since: at(61), Until: at(101)})); diff != "" {
		t.Error(diff)
	}
	var minutes []float64
	must(t, a.Runs(t.Context(), period.Period{Since: at(41), Until: at(120)}, func(runs []*apiv1.Run) error {
		for _, run := range runs {
			minutes = append(minutes, run.GetEndedAt().AsTime().Sub(run.GetStartedAt().AsTime()).Minutes())
		}
		return nil
	}))
	if !slices.Equal(minutes, []float64{30, 30}) {
		t.Errorf("the replica and the unlisted usage ran for %v minutes, and should end where the gap begins", minutes)
	}
	if gone, err := a.Gone(t.Context(), []string{"i-2", "i-1"}, at(120)); err != nil || len(gone) != 1 || gone[0].GetId() != "guess-1" {
		t.Errorf("gone: %v, %v", gone, err)
	}
	if snapshot, err := a.SnapshotAt(at(39.9)); err != nil || len(snapshot.GetNodes()[0].GetWork()) != 2 {
		t.Errorf("the snapshot before the work ended: %v, %v", snapshot, err)
	}
	if snapshot, err := a.SnapshotOf(t.Context(), 601); err != nil || !snapshot.GetTime().AsTime().Equal(at(10)) {
		t.Errorf("the snapshot of tick 601: %v, %v", snapshot, err)
	}
}

func smallFile(t *testing.T) []byte {
	dir := t.TempDir()
	a := open(t, dir, Limits{})
	writeSmallHistory(t, a)
	must(t, a.Close())
	must(t, open(t, dir, Limits{}).Close()) // which drops the free pages
	data, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)
	return data
}

func dirWith(t *testing.T, file []byte) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, FileName), file, 0o600))
	return dir
}

func TestASmallHistoryAddsUp(t *testing.T) {
	inMemory := InMemory(Limits{})
	writeSmallHistory(t, inMemory)
	checkSmallHistory(t, inMemory)
	reopened := open(t, dirWith(t, smallFile(t)), Limits{})
	defer reopened.Close()
	checkSmallHistory(t, reopened)
}

// The fixture is the small history as format 1 stored it. It is never written again.
func TestOpensFormat1(t *testing.T) {
	packed, err := os.ReadFile("testdata/format1.db.gz")
	must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	file, err := io.ReadAll(reader)
	must(t, err)
	a := open(t, dirWith(t, file), Limits{})
	defer a.Close()
	checkSmallHistory(t, a)
}

func TestANewerFormatAndAFolderInUseAreLeftAlone(t *testing.T) {
	dir := dirWith(t, smallFile(t))
	a := open(t, dir, Limits{})
	if _, _, err := Open(dir, Limits{}); err == nil || !strings.Contains(err.Error(), "another tickscale") {
		t.Errorf("a second Open: %v", err)
	}
	must(t, a.table.(*fileTable).db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(bucketName).Put(formatKey, []byte("2")) }))
	must(t, a.Close())
	before, _ := os.ReadFile(filepath.Join(dir, FileName))
	_, _, err := Open(dir, Limits{})
	if after, _ := os.ReadFile(filepath.Join(dir, FileName)); err == nil || !strings.Contains(err.Error(), "has format 2") || !bytes.Equal(before, after) {
		t.Errorf("%v; the file is unchanged: %v", err, bytes.Equal(before, after))
	}
}

func TestDamageIsNeverBelievedAndTheRestIsSaved(t *testing.T) {
	good, random := smallFile(t), rand.New(rand.NewPCG(1, 2))
	used := len(bytes.TrimRight(good, "\x00"))
	files := [][]byte{{}, []byte("not a database"), good[:used/2]}
	for i := range 60 {
		file := bytes.Clone(good)
		if place := random.IntN(used); i%2 == 0 {
			file[place] ^= 1 << random.IntN(8)
		} else {
			file[place&^4095+random.IntN(48)] = byte(random.IntN(256)) // in the header of a page
		}
		files = append(files, file)
	}
	var saved int
	for i, file := range files {
		dir := dirWith(t, file)
		a, loss, err := Open(dir, Limits{})
		must(t, err)
		report := cost(t, a, period.All, bill.ByDay)
		for _, row := range report.GetRows() {
			if math.Abs(row.GetCost()-6) > 1e-6 {
				t.Errorf("file %d: %v", i, row)
			}
		}
		if kept, _ := os.ReadFile(filepath.Join(dir, FileName+".damaged")); loss != "" && !bytes.Equal(kept, file) {
			t.Errorf("file %d was not kept: %s", i, loss)
		}
		if loss != "" && len(report.GetRows()) == 2 {
			saved++
		}
		must(t, a.Close())
	}
	if saved < 10 {
		t.Errorf("the sums of only %d damaged files were saved", saved)
	}
}

func TestThinningKeepsTheSizeAndTheSums(t *testing.T) {
	const size, nodes, hours = 1 << 20, 16, 40
	dir := t.TempDir()
	a := open(t, dir, Limits{Size: size})
	defer a.Close()
	fill(t, a, nodes, hours*time.Hour)
	if info, err := os.Stat(filepath.Join(dir, FileName)); err != nil || info.Size() > size {
		t.Errorf("the file: %v, %v", info, err)
	}
	if report := cost(t, a, period.All, bill.ByMetadata("team")); math.Abs(report.GetTotal()-nodes*hours*nodePrice) > 1e-4 || len(report.GetGaps()) > 0 {
		t.Errorf("the total is %v, with the gaps %v", report.GetTotal(), report.GetGaps())
	}
	// Half of an hour whose minutes have gone is half of its cost.
	expectCost(t, a, period.Period{Since: at(15), Until: at(45)}, bill.ByDay, nodes/2*nodePrice, map[string]float64{"DAY 2030-03-01": nodes / 2 * nodePrice})
	if work, err := a.WorkRecorded(); err != nil || !work.Since.After(start) || work.Length() < time.Hour {
		t.Errorf("the work should be thinned to its newest hours, and is there for %v: %v", work, err)
	}
}

func TestAShortPeriodHasOnlyItsOwnCost(t *testing.T) {
	a, recorder := InMemory(Limits{}), record.New(record.Options{})
	config := &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{"a": {PricePerHour: new(3600.0)}}}
	for second := range 60 {
		node := &apiv1.Node{Id: "n", NodeType: "a"}
		if second < 20 {
			node.State = apiv1.Node_ALLOCATED
		}
		recorder.Observe(&apiv1.Snapshot{Time: timestamppb.New(start.Add(time.Duration(second) * time.Second)), Config: config, Nodes: []*apiv1.Node{node}})
		must(t, a.Append(recorder.Take()))
	}
	window := period.Period{Since: start.Add(18 * time.Second), Until: start.Add(33 * time.Second)}
	expectCost(t, a, window, bill.ByJob, 15, map[string]float64{"OVERHEAD booting": 2, "OVERHEAD idle": 13})
}

func TestWhatIsTooOldGoes(t *testing.T) {
	a := InMemory(Limits{Age: 5 * time.Hour})
	fill(t, a, 2, 12*time.Hour)
	if recorded, err := a.Recorded(); err != nil || recorded.Length() < 5*time.Hour || recorded.Length() > 7*time.Hour {
		t.Errorf("%v is kept: %v", recorded.Length(), err)
	}
	if old := events(t, a, period.Period{Since: start, Until: at(4 * 60)}); len(old) > 0 {
		t.Errorf("old events are kept: %q", old)
	}
}
