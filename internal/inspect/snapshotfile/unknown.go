package snapshotfile

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tickscale/tickscale/internal/spelling"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// unknownState stands for a state that a later version wrote. Left out, it would mean RUNNING.
const unknownState apiv1.Node_State = -1

const maxWarnings = 20

// reviewUnknowns decides about each name that the schema lacks. It returns the nodes whose state is unknown.
func (d *document) reviewUnknowns() (unknownStates []int, err error) {
	warned := map[string]bool{}
	warn := func(offset int64, text string) {
		if !warned[text] && len(warned) < maxWarnings {
			warned[text] = true
			d.warnings = append(d.warnings, d.errorf(offset, "warning: %s", text).Error())
		}
	}
	recognised := false
	err = d.walk(func(e entry) error {
		recognised = recognised || e.field != nil
		word, isText := e.token.(string)
		switch {
		case len(e.path) == 0 && e.token != json.Delim('{'):
			return d.errorf(e.offset, "a snapshot is a JSON object")
		case e.field == nil && e.parent != nil:
			name := e.path[len(e.path)-1]
			if meant := nearest(name, e.parent.Fields()); meant != "" {
				return d.errorf(e.offset, "unknown field %.64q; did you mean %q?", name, meant)
			}
			warn(e.offset, fmt.Sprintf("skipped the unknown field %.64q of %s", name, e.parent.Name()))
		case e.field == nil || e.field.Enum() == nil || !isText || e.field.Enum().Values().ByName(protoreflect.Name(word)) != nil:
		case nearest(word, e.field.Enum().Values()) != "":
			return d.errorf(e.offset, "unknown %s %.64q; did you mean %q?", e.field.Name(), word, nearest(word, e.field.Enum().Values()))
		case len(e.path) == 3 && e.path[0] == "nodes" && e.path[2] == "state":
			node, _ := strconv.Atoi(e.path[1]) // if `nodes` is no list, decoding fails before this is used
			unknownStates = append(unknownStates, node)
			warn(e.offset, fmt.Sprintf("the state %.64q is unknown, so such a node is no room", word))
		case e.path[0] == "gangs" || e.path[0] == "config": // a guess would change the plan
			return d.errorf(e.offset, "unknown %s %.64q; it must be one of %s", e.field.Name(), word, names(e.field.Enum().Values()))
		default:
			warn(e.offset, fmt.Sprintf("skipped the unknown %s %.64q", e.field.Name(), word))
		}
		return nil
	})
	if err == nil && !recognised && len(warned) > 0 {
		err = d.errorf(0, "this is not a snapshot: it has none of the fields nodes, demand, gangs, minimum and config")
	}
	return unknownStates, err
}

type descriptors[D protoreflect.Descriptor] interface {
	Len() int
	Get(int) D
}

func names(values protoreflect.EnumValueDescriptors) string {
	var list []string
	for i := 1; i < values.Len(); i++ {
		list = append(list, string(values.Get(i).Name()))
	}
	return strings.Join(list, ", ")
}

// nearest returns the known name that a word is a slip for, or "". It allows one slip only, since a match
// refuses the file, and an unknown name may be one that a later version added.
func nearest[D protoreflect.Descriptor](word string, known descriptors[D]) string {
	if len(word) > 64 {
		return ""
	}
	word = spelling.Fold(strings.ReplaceAll(word, " ", ""))
	for i := range known.Len() {
		name := string(known.Get(i).Name())
		if other := spelling.Fold(name); word == other || len(other) > 3 && spelling.Distance(word, other) == 1 {
			return name
		}
	}
	return ""
}
