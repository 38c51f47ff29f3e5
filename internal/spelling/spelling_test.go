package spelling

import (
	"testing"
)

func TestClosest(t *testing.T) {
	known := []string{"type", "max_workers", "min_workers", "idle_timeout_minutes"}
	for word, want := range map[string]string{
		"type": "type", "tpye": "type", "tape": "type", "tapa": "", "maxWorkers": "max_workers", "mxa_wrokers": "max_workers",
		"min_worker": "min_workers", "idle_timeout_mints": "idle_timeout_minutes", "workers": "", "": "",
	} {
		if got := Closest(word, known); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
