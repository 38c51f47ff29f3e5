package status

import (
	"cmp"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Banners returns a line for each reason that decisions are not applied now.
func Banners(status *apiv1.Status) []string {
	var lines []string
	if status.GetStale() {
		lines = append(lines, "STALE: "+status.GetStaleReason()+". Nothing is launched or ended, and usage and demand may be out of date.")
	}
	if status.GetPaused() {
		lines = append(lines, "PAUSED: "+cmp.Or(status.GetPauseReason(), "no reason given")+". Nothing is launched or ended until `tickscale resume`.")
	}
	if status.GetDryRun() {
		lines = append(lines, "DRY RUN: decisions are shown and never applied.")
	}
	return lines
}
