package kuberay

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/api/kubernetes"
)

// Pods are listed in Kubernetes' protobuf form, in which the large fields that we do not use are skipped unread.
// proto/kubernetes declares the others. Kubernetes' own generated types would cost memory at rest.
const (
	protobufType  = "application/vnd.kubernetes.protobuf"
	protobufMagic = "k8s\x00"
)

var errBadProtobuf = errors.New("it is not whole protobuf")

// unmarshal says whether body is an answer in protobuf. The answer keeps no reference to body.
func unmarshal(body []byte, answer proto.Message) bool {
	data, ok := bytes.CutPrefix(body, []byte(protobufMagic))
	return ok && proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, answer) == nil
}

// statusMessage is the message of a Status, or empty.
func statusMessage(body []byte) string {
	var answer kubernetes.StatusAnswer
	if !unmarshal(body, &answer) || answer.GetTypeMeta().GetKind() != "Status" {
		return ""
	}
	return answer.GetStatus().GetMessage()
}

func (page *podPage) readProtobuf(body []byte) error {
	var answer kubernetes.PodListAnswer
	// An answer that is cut off just before its list decodes, and must not pass for an empty one.
	if !unmarshal(body, &answer) || answer.GetList() == nil {
		return errBadProtobuf
	}
	page.Kind, page.Metadata.Continue = answer.GetTypeMeta().GetKind(), answer.GetList().GetMetadata().GetContinue()
	page.Items = each(answer.GetList().GetItems(), podOf)
	return nil
}

func podOf(from *kubernetes.Pod) (p pod) {
	metadata, spec, status := from.GetMetadata(), from.GetSpec(), from.GetStatus()
	p.Metadata.Name = metadata.GetName()
	p.Metadata.CreationTimestamp = timeOf(metadata.GetCreationTimestamp())
	p.Metadata.DeletionTimestamp = timeOf(metadata.GetDeletionTimestamp())
	p.Metadata.Labels.Group = metadata.GetLabels()["ray.io/group"]
	p.Metadata.Labels.Replica = metadata.GetLabels()["ray.io/worker-group-replica-name"]

	p.Spec.NodeName, p.Spec.RestartPolicy = spec.GetNodeName(), spec.GetRestartPolicy()
	p.Spec.Containers = each(spec.GetContainers(), func(c *kubernetes.Container) container { return container{c.GetName()} })
	p.Spec.SchedulingGates = each(spec.GetSchedulingGates(), func(g *kubernetes.PodSchedulingGate) gate { return gate{g.GetName()} })

	p.Status.Phase, p.Status.Reason, p.Status.PodIP = status.GetPhase(), status.GetReason(), status.GetPodIp()
	p.Status.Conditions = each(status.GetConditions(), func(c *kubernetes.PodCondition) condition {
		return condition{Type: c.GetType(), Status: c.GetStatus(), Reason: c.GetReason(), Message: c.GetMessage()}
	})
	p.Status.ContainerStatuses = each(status.GetContainerStatuses(), containerStatusOf)
	p.Status.InitContainerStatuses = each(status.GetInitContainerStatuses(), containerStatusOf)
	return p
}

func containerStatusOf(from *kubernetes.ContainerStatus) containerStatus {
	c := containerStatus{Name: from.GetName()}
	if w := from.GetState().GetWaiting(); w != nil {
		c.State.Waiting = &waiting{Reason: w.GetReason()}
	}
	if t := from.GetState().GetTerminated(); t != nil {
		c.State.Terminated = &terminated{Reason: t.GetReason(), ExitCode: int(t.GetExitCode())}
	}
	return c
}

func timeOf(t *kubernetes.Time) time.Time {
	if t.GetSeconds() == 0 {
		return time.Time{}
	}
	return time.Unix(t.GetSeconds(), 0).UTC()
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := slices.Grow([]To(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
