package raybridge

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// The codes of the bridge's warnings.
const (
	warnUnreachable     = "ray_unreachable"
	warnV2Off           = "ray_v2_flag_off"
	warnOtherAutoscaler = "ray_autoscaler_running"
	warnSetAside        = "ray_set_aside"
	warnDevices         = "ray_devices_unknown"
	warnUnstickFailed   = "ray_unstick_failed"
)

const (
	maxWarningBytes = 4096
	maxListed       = 3
)

// warnings is what `tickscale status` shows for the bridge. Each is logged when it comes and when it goes.
type warnings struct {
	log     *slog.Logger
	publish func(...*apiv1.Warning)

	mu     sync.Mutex
	byCode map[string]*apiv1.Warning
}

// set replaces the warning with this code. An empty message removes it.
func (w *warnings) set(code, message string) {
	message = view.Clip(message, maxWarningBytes)
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.byCode[code]
	switch {
	case message == old.GetMessage():
		return
	case message == "":
		delete(w.byCode, code)
		w.log.Info("a warning is over", "code", code)
	default:
		if w.byCode == nil {
			w.byCode = map[string]*apiv1.Warning{}
		}
		w.byCode[code] = &apiv1.Warning{Code: code, Subject: Source, Message: message}
		if old == nil {
			w.log.Warn(message, "code", code)
		}
	}
	w.publish(slices.SortedFunc(maps.Values(w.byCode), func(a, b *apiv1.Warning) int { return strings.Compare(a.GetCode(), b.GetCode()) })...)
}

// setList shows the first few items, in a format with one verb, or removes the warning if there are none.
func (w *warnings) setList(code, format string, items []string) {
	if len(items) == 0 {
		w.set(code, "")
		return
	}
	text := strings.Join(items[:min(len(items), maxListed)], "; ")
	if len(items) > maxListed {
		text += fmt.Sprintf("; and %d more", len(items)-maxListed)
	}
	w.set(code, fmt.Sprintf(format, text))
}
