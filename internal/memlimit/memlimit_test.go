package memlimit

import (
	"testing"
	"testing/fstest"
)

func TestContainerLimit(t *testing.T) {
	for _, tc := range []struct {
		file, text string
		limited    bool
	}{
		{"memory.max", "536870912\n", true},
		{"memory/memory.limit_in_bytes", "536870912\n", true},
		{"memory.max", "max\n", false},
		{"memory/memory.limit_in_bytes", "9223372036854771712\n", false},
		{"cpu.max", "536870912\n", false},
	} {
		got, limited := containerLimit(fstest.MapFS{tc.file: {Data: []byte(tc.text)}})
		if limited != tc.limited || limited && got != 512<<20 {
			t.Errorf("%s holding %q: got %d, %v", tc.file, tc.text, got, limited)
		}
	}
}
