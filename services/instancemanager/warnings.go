package instancemanager

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const (
	maxWarnings = 100
	// warningLife outlasts the longest pause between two tries, so a lasting problem stays in view.
	warningLife = 3 * providerTimeout
)

// The codes of the service's own warnings.
const (
	warnLaunchUnanswered = "launch_unanswered"
	warnUnrepeatable     = "launch_unrepeatable"
	warnBadAnswer        = "provider_bad_answer"
	warnTerminateFailed  = "terminate_failed"
	warnScaleFailed      = "scale_failed"
)

type warningKey struct{ code, subject string }

type heldWarning struct {
	message string
	until   time.Time
}

// warnings holds what `status` should show. Each lapses unless it is raised again.
type warnings struct {
	mu   sync.Mutex
	held map[warningKey]heldWarning
}

// raise says whether the warning is news.
func (w *warnings) raise(code, subject, message string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held == nil {
		w.held = map[warningKey]heldWarning{}
	}
	key := warningKey{code, subject}
	old, known := w.held[key]
	if known || len(w.held) < maxWarnings {
		w.held[key] = heldWarning{message, time.Now().Add(warningLife)}
	}
	return old.message != message
}

func (w *warnings) clear(code, subject string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.held, warningKey{code, subject})
}

func (w *warnings) current() []*apiv1.Warning {
	w.mu.Lock()
	defer w.mu.Unlock()
	var list []*apiv1.Warning
	for key, held := range w.held {
		if time.Now().After(held.until) {
			delete(w.held, key)
			continue
		}
		list = append(list, &apiv1.Warning{Code: key.code, Subject: key.subject, Message: held.message})
	}
	slices.SortFunc(list, func(a, b *apiv1.Warning) int {
		return cmp.Or(cmp.Compare(a.GetCode(), b.GetCode()), cmp.Compare(a.GetSubject(), b.GetSubject()))
	})
	return list
}

// warn shows a problem in `status`, and logs it once.
func (s *Service) warn(ctx context.Context, code, subject, message string) {
	if message = text(message); ctx.Err() == nil && s.warnings.raise(code, subject, message) {
		s.log.WarnContext(ctx, message, "code", code, "subject", subject, "tick", s.latest().GetTick())
	}
}

// sendable cuts warnings to the ledger's limits.
func sendable(list []*apiv1.Warning) []*apiv1.Warning {
	var cut []*apiv1.Warning
	for _, w := range list[:min(len(list), 2*maxWarnings)] {
		cut = append(cut, &apiv1.Warning{Code: clip(w.GetCode(), maxName), Subject: clip(w.GetSubject(), maxName), Message: text(w.GetMessage())})
	}
	return cut
}
