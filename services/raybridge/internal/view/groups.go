package view

import (
	"encoding/hex"
	"strings"
)

const (
	groupIDLength = 36 // in hex
	groupLabel    = "_PG_"
	// fillerMark begins the id of each filler group, so that any copy of the bridge knows one.
	fillerMark = "7469636b7363" // "ticksc"
)

// groupResource is a resource that Ray makes for a placed group: `GPU_group_<id>` for all of its
// bundles on a node, and `GPU_group_<index>_<id>` for each.
type groupResource struct {
	base, group string
	indexed     bool
}

func parseGroupResource(name string) (_ groupResource, ok bool) {
	cut := len(name) - groupIDLength
	if cut <= 0 || !isGroupID(name[cut:]) {
		return groupResource{}, false
	}
	if base, ok := strings.CutSuffix(name[:cut], "_group_"); ok {
		return groupResource{base: base, group: name[cut:]}, true
	}
	rest, ok := strings.CutSuffix(name[:cut], "_")
	if !ok {
		return groupResource{}, false
	}
	base, ok := strings.CutSuffix(strings.TrimRight(rest, "0123456789"), "_group_")
	return groupResource{base: base, group: name[cut:], indexed: true}, ok
}

// InGroup says whether any of these resources is a part of a bundle.
func InGroup[V any](resources map[string]V) bool {
	for name := range resources {
		if _, grouped := parseGroupResource(name); grouped {
			return true
		}
	}
	return false
}

func isGroupID(text string) bool {
	return len(text) == groupIDLength && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'f')
	})
}

// IsFiller says whether a group's id, in hex, is that of a filler.
func IsFiller(id string) bool { return strings.HasPrefix(id, fillerMark) && isGroupID(id) }

// FillerID returns the id, in hex, of a new filler that belongs to a job.
func FillerID(random [8]byte, job []byte) string {
	return fillerMark + hex.EncodeToString(random[:]) + hex.EncodeToString(job)
}
