// Package safeguard names the rules that close the races of docs/architecture.md.
//
// Every rule is in force unless a test takes it out, to show that the test fails without it.
// No flag or config key reaches a Set.
package safeguard

// Rule is one safeguard. Its value is the number of the race that it closes.
type Rule uint8

// The rules, in the order of their races.
const (
	// SettledUsage plans demand against usage that is no newer than it.
	SettledUsage Rule = iota + 1
	// CountOnce counts a machine exactly once, as pending or as joined.
	CountOnce
	// CheckCommit refuses a decision that is repeated, late or no longer within limits.
	CheckCommit
	// ClaimLaunch stores a launch before it is sent, and lets one caller send it.
	ClaimLaunch
	// RestFailedType rests a type and ends its queue in the tick of its failure.
	RestFailedType
	// DrainFirst ends a machine only after its node has drained.
	DrainFirst
	// SettledConfig acts on a config only once it has stopped changing.
	SettledConfig
	// ObservedSize plans a type at the size that its nodes really have.
	ObservedSize
)

var names = [...]string{
	"SettledUsage", "CountOnce", "CheckCommit", "ClaimLaunch",
	"RestFailedType", "DrainFirst", "SettledConfig", "ObservedSize",
}

// All lists every rule.
func All() []Rule {
	rules := make([]Rule, len(names))
	for i := range rules {
		rules[i] = Rule(i + 1)
	}
	return rules
}

func (r Rule) String() string { return names[r-1] }

// Set is the rules in force. The zero value holds them all.
type Set struct{ without Rule }

// Without returns every rule but one.
func Without(r Rule) Set { return Set{without: r} }

// Has says whether a rule is in force.
func (s Set) Has(r Rule) bool { return s.without != r }
