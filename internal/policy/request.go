package policy

import (
	"strconv"
	"strings"
)

// List is one of a snapshot's lists of requests.
type List string

// The lists.
const (
	Demand   List = "demand"
	Gangs    List = "gangs"
	Minimum  List = "minimum"
	Headroom List = "headroom"
)

// Standing says whether the list's requests stay in the snapshot once they are served. Those of the other lists are
// work that waits.
func (l List) Standing() bool { return l == Minimum || l == Headroom }

// RequestName returns a plan's name for an entry of a list, such as "demand/3" or, for a whole gang, "gangs/0".
func RequestName(list List, index int) string { return string(list) + "/" + strconv.Itoa(index) }

// BundleName returns a plan's name for one bundle of a gang, such as "gangs/0/2".
func BundleName(gang, bundle int) string {
	return RequestName(Gangs, gang) + "/" + strconv.Itoa(bundle)
}

// ListOf returns the list that a name belongs to.
func ListOf(name string) List {
	list, _, _ := strings.Cut(name, "/")
	return List(list)
}

// ParseBundleName undoes BundleName.
func ParseBundleName(name string) (gang, bundle int, ok bool) {
	place, isGang := strings.CutPrefix(name, string(Gangs)+"/")
	first, second, _ := strings.Cut(place, "/")
	gang, gangErr := strconv.Atoi(first)
	bundle, bundleErr := strconv.Atoi(second)
	return gang, bundle, isGang && gangErr == nil && bundleErr == nil && gang >= 0 && bundle >= 0
}

// EntryName returns the name of the list's entry that a request belongs to: its gang's for a bundle, or else its own.
func EntryName(name string) string {
	if gang, _, isBundle := ParseBundleName(name); isBundle {
		return RequestName(Gangs, gang)
	}
	return name
}

// Portable says whether work that holds a resource would ask for it again on another node.
func Portable(resource string) bool { return resource != ObjectStore && !NamesOneNode(resource) }
