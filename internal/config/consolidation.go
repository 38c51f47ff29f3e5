package config

import (
	"strings"

	"github.com/tickscale/tickscale/internal/config/tree"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var (
	consolidationKeys = []string{"mode", "min_age", "payback", "restart_time", "max_nodes", "windows", "large_idle_timeout"}
	windowKeys        = []string{"name", "cron", "time_zone", "duration"}
)

func readConsolidation(f field) *apiv1.Consolidation {
	if f.is(tree.Text) || f.is(tree.Bool) {
		return &apiv1.Consolidation{Mode: readMode(f)}
	}
	f.warnOfUnknownKeys(consolidationKeys)
	c := &apiv1.Consolidation{
		MinAge: f.optionalDuration("min_age"), Payback: f.optionalDuration("payback"), RestartTime: f.optionalDuration("restart_time"),
		LargeIdleTimeout: f.optionalDuration("large_idle_timeout"),
	}
	if mode := f.get("mode"); mode.present() {
		c.Mode = readMode(mode)
	}
	if limit := f.get("max_nodes"); limit.present() {
		c.MaxNodes = new(limit.count(maxCount))
	}
	for _, window := range f.get("windows").atMost(maxListedItems).items() {
		window.warnOfUnknownKeys(windowKeys)
		c.Windows = append(c.Windows, readPeriod(window))
	}
	return c
}

func readMode(f field) apiv1.Consolidation_Mode {
	if f.is(tree.Bool) && !f.isTrue() {
		return apiv1.Consolidation_OFF // YAML reads a bare `off` as false
	}
	word := f.written()
	mode := apiv1.Consolidation_Mode(apiv1.Consolidation_Mode_value[strings.ToUpper(word)])
	if mode == apiv1.Consolidation_UNSPECIFIED {
		f.failf("must be off, advise or move, not %s%s", quote(word), suggestion(word, []string{"off", "advise", "move"}))
	}
	return mode
}
