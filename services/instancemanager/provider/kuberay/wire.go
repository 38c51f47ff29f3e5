package kuberay

import (
	"bytes"
	"errors"
	"iter"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Pods are listed in Kubernetes' protobuf form, in which the large fields that we do not use are skipped unread.
// The field numbers are those of core/v1 and meta/v1, which never change. The generated types would cost memory at rest.
const (
	protobufType  = "application/vnd.kubernetes.protobuf"
	protobufMagic = "k8s\x00"
)

var errBadWire = errors.New("it is not whole protobuf")

// wire is one field's value. Reading it as another type than it has gives zero.
type wire struct {
	data   []byte
	number uint64
	broken *bool // shared by all the fields of an answer
}

func (w wire) text() string { return string(w.data) }

func (w wire) fields() iter.Seq2[protowire.Number, wire] {
	return func(yield func(protowire.Number, wire) bool) {
		for rest := w.data; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				*w.broken = true
				return
			}
			_, _, tagSize := protowire.ConsumeTag(rest)
			value := wire{broken: w.broken}
			switch kind {
			case protowire.BytesType:
				value.data, _ = protowire.ConsumeBytes(rest[tagSize:])
			case protowire.VarintType:
				value.number, _ = protowire.ConsumeVarint(rest[tagSize:])
			default:
			}
			if rest = rest[size:]; !yield(number, value) {
				return
			}
		}
	}
}

// get returns the first field with this number. Its data is nil if there is none.
func (w wire) get(number protowire.Number) wire {
	for n, value := range w.fields() {
		if n == number {
			return value
		}
	}
	return wire{broken: w.broken}
}

func (w wire) time() time.Time {
	if len(w.data) == 0 {
		return time.Time{}
	}
	return time.Unix(int64(w.get(1).number), 0).UTC()
}

// unwrap opens the envelope that every answer has.
func unwrap(body []byte) (kind string, object wire, err error) {
	data, ok := bytes.CutPrefix(body, []byte(protobufMagic))
	envelope := wire{data: data, broken: new(bool)}
	if kind, object = envelope.get(1).get(2).text(), envelope.get(2); !ok || object.data == nil {
		return "", wire{}, errBadWire
	}
	return kind, object, nil
}

// statusMessage is the message of a Status, or empty.
func statusMessage(body []byte) string {
	if kind, status, err := unwrap(body); err == nil && kind == "Status" {
		return status.get(3).text()
	}
	return ""
}

// readWire keeps no reference to body.
func (page *podPage) readWire(body []byte) error {
	kind, list, err := unwrap(body)
	if err != nil {
		return err
	}
	page.Kind, page.Metadata.Continue = kind, list.get(1).get(3).text()
	for number, item := range list.fields() {
		if number == 2 {
			var p pod
			p.readMetadata(item.get(1))
			p.readSpec(item.get(2))
			p.readStatus(item.get(3))
			page.Items = append(page.Items, p)
		}
	}
	if *list.broken {
		return errBadWire
	}
	return nil
}

func (p *pod) readMetadata(metadata wire) {
	for number, value := range metadata.fields() {
		switch number {
		case 1:
			p.Metadata.Name = value.text()
		case 8:
			p.Metadata.CreationTimestamp = value.time()
		case 9:
			p.Metadata.DeletionTimestamp = value.time()
		case 11:
			switch string(value.get(1).data) {
			case "ray.io/group":
				p.Metadata.Labels.Group = value.get(2).text()
			case "ray.io/worker-group-replica-name":
				p.Metadata.Labels.Replica = value.get(2).text()
			}
		default:
		}
	}
}

func (p *pod) readSpec(spec wire) {
	for number, value := range spec.fields() {
		switch number {
		case 2:
			p.Spec.Containers = append(p.Spec.Containers, struct{ Name string }{value.get(1).text()})
		case 3:
			p.Spec.RestartPolicy = value.text()
		case 10:
			p.Spec.NodeName = value.text()
		default:
		}
	}
}

func (p *pod) readStatus(status wire) {
	for number, value := range status.fields() {
		switch number {
		case 1:
			p.Status.Phase = value.text()
		case 2:
			p.Status.Conditions = append(p.Status.Conditions, condition{
				Type: value.get(1).text(), Status: value.get(2).text(), Reason: value.get(5).text(), Message: value.get(6).text(),
			})
		case 4:
			p.Status.Reason = value.text()
		case 6:
			p.Status.PodIP = value.text()
		case 8:
			p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, containerStatusOf(value))
		case 10:
			p.Status.InitContainerStatuses = append(p.Status.InitContainerStatuses, containerStatusOf(value))
		default:
		}
	}
}

func containerStatusOf(status wire) containerStatus {
	c, state := containerStatus{Name: status.get(1).text()}, status.get(2)
	if w := state.get(1); w.data != nil {
		c.State.Waiting = &waiting{Reason: w.get(1).text()}
	}
	if t := state.get(3); t.data != nil {
		c.State.Terminated = &terminated{Reason: t.get(3).text(), ExitCode: int(int32(t.get(1).number))}
	}
	return c
}
