package workload

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// role is what a column holds.
type role int

const (
	unknown role = iota
	name
	arrival
	duration
	began // with ended, in place of a duration
	ended
	count
	resource     // the amount of one resource
	resourceList // CPU=4 GPU=1
	gpuShare     // the share of a single GPU
	label        // a condition on one label
	models       // GPU models, separated by |
	gang
	service
	restartable
)

// column is one heading, understood.
type column struct {
	index   int
	heading string
	role    role
	key     string // the resource or the label
	unit    string // of a bare number, if the heading names one
}

// known maps a heading, in lower case and without its unit, to its meaning.
var known = map[string]column{
	"name": {role: name}, "job": {role: name}, "job name": {role: name},
	"arrival": {role: arrival}, "arrival time": {role: arrival}, "submit time": {role: arrival}, "submitted": {role: arrival},
	"duration": {role: duration}, "runtime": {role: duration}, "run time": {role: duration},
	"start time": {role: began}, "end time": {role: ended},
	"count": {role: count}, "resources": {role: resourceList}, "gang": {role: gang},
	"service": {role: service}, "restartable": {role: restartable}, "movable": {role: restartable},
	"cpu": {role: resource, key: "CPU"}, "cpus": {role: resource, key: "CPU"}, "num cpus": {role: resource, key: "CPU"},
	"gpu": {role: resource, key: "GPU"}, "gpus": {role: resource, key: "GPU"}, "num gpus": {role: resource, key: "GPU"},
	"tpu": {role: resource, key: "TPU"}, "tpus": {role: resource, key: "TPU"},
	"memory": {role: resource, key: "memory"}, "mem": {role: resource, key: "memory"}, "ram": {role: resource, key: "memory"},

	// Alibaba's GPU cluster trace of 2023.
	"creation time": {role: arrival}, "scheduled time": {role: began}, "deletion time": {role: ended},
	"num gpu": {role: resource, key: "GPU"}, "gpu milli": {role: gpuShare, unit: "milli"}, "gpu spec": {role: models, key: "model"},
}

var (
	punctuation = regexp.MustCompile(`[\s\p{Zs}_\-()\[\]*:#]+`)
	camelHump   = regexp.MustCompile(`([a-z]{2})([A-Z])`)
	bracketed   = regexp.MustCompile(`[(\[].*[)\]]$`)
)

func words(heading string) string {
	return strings.TrimSpace(punctuation.ReplaceAllString(strings.ToLower(camelHump.ReplaceAllString(heading, "$1 $2")), " "))
}

func columnOf(heading string, resourceNames []string) column {
	if prefix, key, ok := strings.Cut(heading, ":"); ok && strings.TrimSpace(key) != "" {
		if r := map[string]role{"resource": resource, "label": label}[words(prefix)]; r != unknown {
			return column{role: r, key: strings.TrimSpace(key)}
		}
	}
	lookUp := func(text string) column {
		if c, ok := known[text]; ok {
			return c
		}
		if i := slices.IndexFunc(resourceNames, func(name string) bool { return words(name) == text }); i >= 0 && text != "" {
			return column{role: resource, key: resourceNames[i]}
		}
		return column{}
	}
	text := words(heading)
	if c := lookUp(text); c.role != unknown {
		return c
	}
	// A unit is the last word. One in brackets that is not understood is kept, to be refused.
	space := strings.LastIndexByte(text, ' ')
	c := lookUp(strings.TrimSuffix(text[:max(space, 0)], " in"))
	c.unit = text[space+1:]
	if !c.hasUnit() && !bracketed.MatchString(heading) {
		return column{}
	}
	return c
}

func readHeader(headings, resourceNames []string) (columns []column, ignored []string, err error) {
	type meaning struct {
		role role
		key  string
	}
	taken, has := map[meaning]string{}, map[role]bool{}
	for i, heading := range headings {
		c := columnOf(heading, resourceNames)
		c.index, c.heading = i, heading
		if c.role == unknown {
			if heading != "" {
				ignored = append(ignored, heading)
			}
			continue
		}
		if c.unit != "" && !c.hasUnit() {
			return nil, nil, fmt.Errorf("column %q: %q is not a unit for it", heading, c.unit)
		}
		if other, twice := taken[meaning{c.role, c.key}]; twice {
			return nil, nil, fmt.Errorf("columns %q and %q say the same thing; keep one", other, heading)
		}
		taken[meaning{c.role, c.key}], has[c.role], columns = heading, true, append(columns, c)
	}
	switch {
	case !has[duration] && !has[ended]:
		return nil, nil, errors.New("there is no duration column")
	case !has[resource] && !has[resourceList] && !has[gpuShare]:
		return nil, nil, errors.New("no column says what the work needs; add cpu, gpu, memory or resources")
	}
	return columns, ignored, nil
}
