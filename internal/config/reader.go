package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tickscale/tickscale/internal/config/tree"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Limits, which are those of the API's messages.
const (
	maxNodeTypes    = 10_000
	maxTypeName     = 256
	maxName         = 512
	maxResources    = 65_536
	maxLabels       = 1024
	maxLabelValue   = 65_536
	maxListedItems  = 1000
	maxAmount       = 5e14
	maxCount        = 1e12
	maxPrice        = 1e9
	maxGroupSize    = 10_000
	maxWarnings     = 200
	maxLaunchBytes  = 64 << 20
	maxQuotedLength = 80
)

// reader builds one File. It keeps the first error and reads on, so its callers need not check each step.
type reader struct {
	file        *File
	err         *Error
	live        bool
	launchBytes int
	spotShares  map[string]field // by node type
}

func newReader(name string) *reader {
	return &reader{spotShares: map[string]field{}, file: &File{
		Name:              name,
		Config:            &apiv1.Config{NodeTypes: map[string]*apiv1.NodeType{}},
		Launch:            map[string]*Launch{},
		UnschedulableWait: DefaultUnschedulableWait,
		QuotaWait:         DefaultQuotaWait,
	}}
}

func (r *reader) parse(data []byte) (*File, error) {
	documents := r.documents(data, func(line int) int { return line })
	switch {
	case r.err != nil:
	case len(documents) == 0:
		r.fail(1, "the file is empty")
	case r.live:
		r.readManifest(documents[0], rayCluster)
	case slices.ContainsFunc(documents, isKubernetesObject):
		r.readManifests(documents)
	case len(documents) > 1:
		r.fail(documents[1].line, "a second document begins here, but a cluster config is one document: remove the --- above")
	default:
		r.file.Text = data
		r.readCluster(documents[0])
	}
	if r.err != nil {
		return nil, r.err
	}
	r.file.Config.Provider = r.file.Provider.Type
	slices.SortStableFunc(r.file.Warnings, func(a, b Warning) int { return cmp.Compare(a.Line, b.Line) })
	return r.file, nil
}

// documents parses data, whose lines the given function turns into lines of the file.
func (r *reader) documents(data []byte, fileLine func(int) int) []field {
	values, repeats, err := tree.Parse(data)
	if cause, ok := errors.AsType[*tree.Error](err); ok {
		r.fail(fileLine(cause.Line), cause.Message)
	}
	for _, repeat := range repeats {
		r.warn(fileLine(repeat.Line), fmt.Sprintf("the key %s is repeated, so its value on line %d is ignored: remove one of the two",
			quote(repeat.Key), fileLine(repeat.FirstLine)))
	}
	documents := make([]field, len(values))
	for i, value := range values {
		documents[i] = field{reader: r, value: value, line: fileLine(value.Line), fileLine: fileLine}
	}
	return documents
}

func (r *reader) fail(line int, message string) {
	if r.err == nil {
		r.err = &Error{File: r.file.Name, Line: line, Message: message}
	}
}

func (r *reader) warn(line int, message string) {
	warning := Warning{line, message}
	if len(r.file.Warnings) < maxWarnings && !slices.Contains(r.file.Warnings, warning) {
		r.file.Warnings = append(r.file.Warnings, warning)
	}
}

// quote shows a piece of the input in a message.
func quote(text string) string {
	if len(text) > maxQuotedLength {
		return fmt.Sprintf("%.*q...", maxQuotedLength, text)
	}
	return fmt.Sprintf("%q", text)
}
