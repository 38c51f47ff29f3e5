package raybridge

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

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
	warnWorkUnknown     = "ray_work_unknown"
	warnRayletSilent    = "ray_raylet_silent"
	warnMovable         = "ray_movable_invalid"
)

const (
	maxWarningBytes = 4096
	maxListed       = 3
	logChangesEvery = 10 * time.Second
)

// warnings is what `tickscale status` shows for the bridge. Each is logged when it comes, changes and goes.
type warnings struct {
	log     *slog.Logger
	publish func(...*apiv1.Warning)

	mu     sync.Mutex
	byCode map[string]*warning
}

type warning struct {
	message, logged string
	loggedAt        time.Time
}

// set replaces the warning with this code. An empty message removes it.
func (w *warnings) set(code, message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	current := w.byCode[code]
	if message == "" {
		if current != nil {
			delete(w.byCode, code)
			w.log.Info("a warning is over", "code", code)
			w.publishAll()
		}
		return
	}
	if current == nil {
		current = &warning{}
		w.byCode[code] = current
	}
	message = view.Clip(message, maxWarningBytes)
	if message != current.logged && time.Since(current.loggedAt) >= logChangesEvery {
		current.logged, current.loggedAt = message, time.Now()
		w.log.Warn(message, "code", code)
	}
	if message != current.message {
		current.message = message
		w.publishAll()
	}
}

func (w *warnings) publishAll() {
	var list []*apiv1.Warning
	for _, code := range slices.Sorted(maps.Keys(w.byCode)) {
		list = append(list, &apiv1.Warning{Code: code, Subject: Source, Message: w.byCode[code].message})
	}
	w.publish(list...)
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
