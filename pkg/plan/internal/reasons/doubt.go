package reasons

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
)

// doubtNote says what is being done about a type that might hold a shape after all.
func (r *Writer) doubtNote(v *arrange.Verdict) string {
	t := v.Doubted
	switch {
	case t == nil:
		return ""
	case v.Probing:
		return fmt.Sprintf("; a node of %s is starting, to learn whether that type can hold it", t.Name)
	case r.world.MayProbe(t):
		return fmt.Sprintf("; %s might hold it, but %s", t.Name, cmp.Or(r.obstacle(t, t.GroupSize), "another type is tried first"))
	case t.State.GetLesson().GetRetryAt() != nil:
		return fmt.Sprintf("; the nodes of %s fell short of the config, and one more is tried at %s",
			t.Name, timeOfDay(t.State.GetLesson().GetRetryAt()))
	}
	return ""
}

func whyMissed(miss *apiv1.Miss) string {
	text := fmt.Sprintf("it had room on %s and did not start there (%s)",
		listed(miss.GetAvoidNodes()), plural(int64(miss.GetCount()), "time"))
	if len(miss.GetAvoidTypes()) > 0 {
		text += ", so it is kept from " + listed(miss.GetAvoidTypes())
	}
	if miss.GetRetryAt() != nil {
		return text + "; nothing is launched for it until " + timeOfDay(miss.GetRetryAt())
	}
	return text + "; one piece is tried at a time"
}

func timeOfDay(at *timestamppb.Timestamp) string { return at.AsTime().Format(time.TimeOnly) + " UTC" }
