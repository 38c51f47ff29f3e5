package report

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/sim/replay"
)

func TestNamesStayText(t *testing.T) {
	const hostile = "<script>\x1b[2J"
	r := Report{Workload: hostile, Notes: []string{hostile}, Results: []replay.Result{{
		Name: hostile, Seconds: 60, Unserved: 1, Usage: replay.Usage{Cost: 1234567.891, GPUHours: 1},
		Unmet: []replay.Unmet{{Name: hostile, Reason: hostile}}, NodeTypes: map[string]replay.Usage{hostile: {}}, Timeline: make([]replay.Period, 3),
	}}}
	var page strings.Builder
	if err := r.HTML(&page); err != nil {
		t.Fatal(err)
	}
	for _, bad := range []string{"<script", "NaN", "Inf", "ZgotmplZ", "src=", "href=", "url("} {
		if strings.Contains(page.String(), bad) {
			t.Errorf("the page has %q", bad)
		}
	}
	if text := r.Text(); strings.Contains(text, "\x1b") || !strings.Contains(text, "1,234,567.89") || !strings.Contains(text, "1 piece never ran") {
		t.Errorf("the text is:\n%s", text)
	}
}

func TestChartScalesToARoundLimit(t *testing.T) {
	c := newChart("", "", timeAxis(6*3600), amountAxis, []series{{values: []float64{0, 20, 38}}})
	if got, want := c.Lines[0].Points, "56.0,214.0 298.0,112.0 540.0,20.2"; got != want {
		t.Errorf("points = %s, want %s", got, want)
	}
	if x, y := c.XTicks[len(c.XTicks)-1], c.YTicks[len(c.YTicks)-1]; x != (tick{plotRight, "6h"}) || y != (tick{plotTop, "40"}) {
		t.Errorf("the last ticks are %v and %v", x, y)
	}
}

func TestProgressShowsTheSlowestOnceItIsLong(t *testing.T) {
	var out strings.Builder
	var now time.Time
	p := NewProgress(&out, 2, func() time.Time { return now })
	p.Set(0, 0.5)
	now = now.Add(10 * time.Second)
	p.Set(1, 0.9)
	p.Set(0, 0.6)
	p.Clear()
	if want := "simulating [###############---------------]  50%\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}

func TestEveryConfigIsShownAndTheCheapestIsMarked(t *testing.T) {
	var r Report
	for i, cost := range []float64{9, 8, 7, 6, 1, 5, 4, 3, 2, 10} {
		r.Results = append(r.Results, replay.Result{Name: "config-" + string(rune('a'+i)), Usage: replay.Usage{Cost: cost}})
	}
	r.Results[4].Unserved = 1 // which is why it costs so little
	if tables := r.tables("", r.figures()); len(tables) != 2 || !slices.Equal(tables[1].Rows[0], []string{"cost", "2.00", "10.00"}) {
		t.Errorf("tables = %v", tables)
	}
	var page strings.Builder
	if err := r.HTML(&page); err != nil {
		t.Fatal(err)
	}
	if marked := `config-i <span class="mark">`; strings.Count(page.String(), marked) != 2 || strings.Count(page.String(), `<span class="mark">`) != 2 {
		t.Errorf("only the bar and the column of config-i should be marked:\n%s", &page)
	}
	if text := r.Text(); !strings.Contains(text, "Cheapest of those that ran the most work: config-i.") {
		t.Errorf("the text is:\n%s", text)
	}
}
