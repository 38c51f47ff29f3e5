package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The plot's area within a chart of 560 by 240.
const (
	plotLeft, plotRight = 56.0, 540.0
	plotTop, plotBottom = 10.0, 214.0
	colours             = 8
)

// chart is a line chart, laid out for the page's template.
type chart struct {
	Title, Caption string
	XTicks, YTicks []tick
	Lines          []line
}

type tick struct {
	At    float64
	Label string
}

type line struct {
	Name, Points string
	Colour       int
	Area         bool
}

// series is values that are evenly spread over the x axis.
type series struct {
	name   string
	colour int
	area   bool
	values []float64
}

// axis runs from 0 to a limit, and is labelled in a unit.
type axis struct {
	limit, unit float64
	suffix      string
}

func timeAxis(seconds float64) axis {
	for _, a := range []axis{{seconds, 86400, "d"}, {seconds, 3600, "h"}, {seconds, 60, "m"}} {
		if seconds >= 3*a.unit {
			return a
		}
	}
	return axis{seconds, 1, "s"}
}

func amountAxis(limit float64) axis {
	for _, a := range []axis{{limit, 1e9, "G"}, {limit, 1e6, "M"}, {limit, 1e3, "k"}} {
		if limit >= 5*a.unit {
			return a
		}
	}
	return axis{limit, 1, ""}
}

// step is a round distance that gives a handful of ticks.
func (a axis) step() float64 {
	rough := a.limit / a.unit / 6
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= rough {
			return multiple * power * a.unit
		}
	}
	return 10 * power * a.unit
}

func (a axis) ticks(step, from, to float64) (ticks []tick) {
	for i := range int(a.limit/step+1e-9) + 1 {
		value := float64(i) * step
		label := strconv.FormatFloat(math.Round(value/a.unit*1e6)/1e6, 'f', -1, 64)
		if i > 0 {
			label += a.suffix
		}
		ticks = append(ticks, tick{math.Round(from + (to-from)*value/a.limit), label})
	}
	return ticks
}

func newChart(title, caption string, x axis, yAxis func(limit float64) axis, all []series) chart {
	highest := 0.0
	for _, s := range all {
		highest = max(highest, slices.Max(append([]float64{0}, s.values...)))
	}
	if highest < 1e-6 {
		highest = 1
	}
	y := yAxis(highest)
	yStep := y.step()
	y.limit = math.Ceil(y.limit/yStep-1e-9) * yStep
	c := chart{Title: title, Caption: caption, XTicks: x.ticks(x.step(), plotLeft, plotRight), YTicks: y.ticks(yStep, plotBottom, plotTop)}
	for _, s := range all {
		var points []string
		for i, value := range s.values {
			across := float64(i) / float64(max(1, len(s.values)-1))
			points = append(points, point(plotLeft+(plotRight-plotLeft)*across, plotBottom+(plotTop-plotBottom)*value/y.limit))
		}
		if s.area {
			points = append(points, point(plotRight, plotBottom), point(plotLeft, plotBottom))
		}
		c.Lines = append(c.Lines, line{Name: s.name, Points: strings.Join(points, " "), Colour: s.colour % colours, Area: s.area})
	}
	return c
}

func point(x, y float64) string { return fmt.Sprintf("%.1f,%.1f", x, y) }
