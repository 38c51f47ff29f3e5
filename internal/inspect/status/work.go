package status

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tickscale/tickscale/internal/render"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// WaitLabel returns how its user knows a request or a gang. A sender's id is often only hex digits, so a name comes first.
func WaitLabel(id, name string, owner *apiv1.Owner) string {
	if name == "" {
		return OfJob(id, owner)
	}
	if strings.HasPrefix(id, "replacement for ") {
		return OfJob(name, owner) + ", as a " + id
	}
	return OfJob(name, owner)
}

// OfJob adds a job's name to that of its work, as in "train of job nightly".
func OfJob(work string, owner *apiv1.Owner) string {
	job := cmp.Or(owner.GetJobName(), owner.GetJob())
	if job == "" {
		return work
	}
	return cmp.Or(work, "work") + " of job " + job
}

// PieceLabel returns how its user knows a piece of work, as in "replica shop:Model of job nightly".
func PieceLabel(piece *apiv1.Work) string {
	var kind string
	switch piece.GetKind() {
	case apiv1.Work_UNSPECIFIED:
		return OfJob(cmp.Or(piece.GetName(), piece.GetId()), piece.GetOwner())
	case apiv1.Work_OWNER:
		kind = "owner of"
	default:
		kind = render.Words(piece.GetKind())
	}
	return OfJob(strings.TrimSpace(kind+" "+piece.GetName()), piece.GetOwner())
}

// DescribeWork lists the pieces that pick accepts, with those of one label as one entry.
func DescribeWork(work []*apiv1.Work, pick func(*apiv1.Work) bool) []string {
	var labels []string
	counts := map[string]int{}
	for _, piece := range work {
		if label := PieceLabel(piece); pick(piece) {
			if counts[label]++; counts[label] == 1 {
				labels = append(labels, label)
			}
		}
	}
	for i, label := range labels {
		if counts[label] > 1 {
			labels[i] = fmt.Sprintf("%d x %s", counts[label], label)
		}
	}
	return labels
}
