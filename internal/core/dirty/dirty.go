// Package dirty tracks what the core has yet to show or store, apart from instances, which the ledger tracks.
//
// Each part of the core marks the flags in the methods that change it, so no caller has to remember to.
package dirty

import (
	"slices"

	"google.golang.org/protobuf/proto"
)

// Flags are shared by all parts of one core.
type Flags struct{ unshown, unsaved bool }

// Show notes a change that the next snapshot must show.
func (f *Flags) Show() { f.unshown = true }

// Save notes a change to the ledger's Meta, which must be both stored and shown.
func (f *Flags) Save() { f.unshown, f.unsaved = true, true }

// Unshown says whether the next snapshot has news.
func (f *Flags) Unshown() bool { return f.unshown }

// Shown notes that a snapshot has been cut.
func (f *Flags) Shown() { f.unshown = false }

// TakeUnsaved says whether Meta has changed since the last call.
func (f *Flags) TakeUnsaved() (unsaved bool) {
	unsaved, f.unsaved = f.unsaved, false
	return unsaved
}

// SameList says whether two lists of messages are equal, so that replacing one with the other is no news.
func SameList[M proto.Message](a, b []M) bool {
	return slices.EqualFunc(a, b, func(x, y M) bool { return proto.Equal(x, y) })
}
