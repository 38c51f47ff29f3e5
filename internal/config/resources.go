package config

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tickscale/tickscale/internal/config/tree"
	"github.com/tickscale/tickscale/pkg/resources"
)

// Resources that Ray knows by name.
const (
	cpu         = "CPU"
	gpu         = "GPU"
	tpu         = "TPU"
	memory      = "memory"
	neuronCores = "neuron_cores"
)

var builtInResources = []string{cpu, gpu, tpu, memory, "object_store_memory"}

// readAmounts reads a map of resources in Ray's cluster YAML, or in our own settings.
func readAmounts(f field) map[string]float64 {
	amounts := map[string]float64{}
	for _, amount := range f.atMost(maxResources).entries() {
		amounts[amount.keyName(maxName)] = amount.number(maxAmount)
		warnOfMisspeltResource(amount)
	}
	return amounts
}

// MeantResource returns the resource of Ray's that a name such as gpu or CPUs misspells, or "".
func MeantResource(name string) string {
	for _, meant := range builtInResources {
		if name != meant && strings.EqualFold(strings.TrimSuffix(name, "s"), meant) {
			return meant
		}
	}
	return ""
}

func warnOfMisspeltResource(amount field) {
	if meant := MeantResource(amount.key); meant != "" {
		amount.warnf("is a custom resource, which no ordinary task asks for: write %s", meant)
	}
}

// checkTotal refuses what one node cannot have.
func checkTotal(total map[string]float64, f field) {
	if err := resources.ValidateTotal(total); err != nil {
		f.failf("%v", err)
	}
}

var labelWord = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9_.-]{0,61}[a-zA-Z0-9])?$`)
})

func readLabels(f field) map[string]string {
	const rule = "up to 63 letters, digits, dashes, underscores and dots, with a letter or digit at each end"
	labels := map[string]string{}
	for _, label := range f.atMost(maxLabels).entries() {
		value := labelValue(label)
		labels[label.keyName(maxName)] = value
		if !validLabelKey(label.key) {
			label.warnf("ray start refuses this label's name: after an optional prefix such as example.com/, use %s", rule)
		}
		if value != "" && !labelWord().MatchString(value) {
			label.warnf("ray start refuses the label value %s: use %s", quote(value), rule)
		}
	}
	return labels
}

func labelValue(label field) string {
	if label.isNumber() || label.is(tree.Bool) {
		label.warnf("is read as the text %[1]s, but Ray refuses it without quotes: write %[1]s", quote(label.written()))
		return label.written()
	}
	value := label.text()
	if len(value) > maxLabelValue {
		label.failf("is longer than the limit of %d bytes", maxLabelValue)
	}
	return value
}

func validLabelKey(key string) bool {
	const maxPrefix = 253
	prefix, name, hasPrefix := strings.Cut(key, "/")
	if !hasPrefix {
		return labelWord().MatchString(key)
	}
	for part := range strings.SplitSeq(prefix, ".") {
		if !labelWord().MatchString(part) {
			return false
		}
	}
	return len(prefix) <= maxPrefix && labelWord().MatchString(name)
}
