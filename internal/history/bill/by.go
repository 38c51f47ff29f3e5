package bill

import (
	"cmp"
	"fmt"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// By is a way to divide a cost into rows.
type By string

// The ways that need no key.
const (
	ByJob  By = "job"
	ByType By = "type"
	ByDay  By = "day"
)

const metadataPrefix = "metadata:"

// ByMetadata divides by one key of the jobs' metadata.
func ByMetadata(key string) By { return By(metadataPrefix + key) }

// ParseBy reads a way. Empty means by job.
func ParseBy(text string) (By, error) {
	by := cmp.Or(By(text), ByJob)
	if by != ByJob && by != ByType && by != ByDay && by.Key() == "" {
		return "", fmt.Errorf("%.60q is not job, type, day or metadata:KEY, as in metadata:team", text)
	}
	return by, nil
}

// Key returns the key of the metadata to divide by, if any.
func (by By) Key() string {
	if key, ok := strings.CutPrefix(string(by), metadataPrefix); ok {
		return key
	}
	return ""
}

// Row names a row. A job may be called "idle", so the kind is part of the name.
type Row struct {
	Kind apiv1.CostRow_Kind
	Name string
}

// Others is the row of the work that is not named singly.
var Others = Row{apiv1.CostRow_OTHER, "(other)"}

// RowOf returns the row of a payer, by job or by metadata.
func (by By) RowOf(payer Payer) Row {
	p := payer.decode()
	owner, key := p.GetOwner(), by.Key()
	value, job := owner.GetMetadata()[key], cmp.Or(owner.GetJobName(), owner.GetJob())
	switch {
	case payer == "":
		return Others
	case key != "" && value != "":
		return Row{apiv1.CostRow_METADATA, value}
	case key != "":
		return Row{apiv1.CostRow_OTHER, "(no " + key + ")"}
	case p.GetService() != "":
		return Row{apiv1.CostRow_SERVICE, p.GetService()}
	case job != "":
		return Row{apiv1.CostRow_JOB, job}
	default:
		return Others
	}
}
