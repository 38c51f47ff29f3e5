package gcs

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/tickscale/tickscale/internal/api/ray"
)

func TestFieldsAreReadAndWrittenByTheHeadsOwnNumbers(t *testing.T) {
	field := func(number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
	}
	codecFor := func(number int32) *numberings {
		codec := &numberings{numbering{}, numbering{}}
		codec.add("ray.rpc.CoreWorkerStats", &descriptorpb.DescriptorProto{
			Field: []*descriptorpb.FieldDescriptorProto{{Name: new("used_resources"), Number: &number}},
		})
		return codec
	}
	if same := codecFor(6); len(same.toOurs) > 0 {
		t.Errorf("a head that numbers as we do gets %v", same.toOurs)
	}

	codec, entry := codecFor(10), slices.Concat(field(1, []byte("GPU")), field(2, nil))
	want := &ray.GetNodeStatsReply{CoreWorkersStats: []*ray.CoreWorkerStats{{UsedResources: map[string]*ray.ResourceAllocations{"GPU": {}}}}}
	theirs, got := field(1, slices.Concat(field(6, []byte("another field")), field(10, entry))), &ray.GetNodeStatsReply{}
	if err := codec.Unmarshal(theirs, got); err != nil || !proto.Equal(got, want) {
		t.Errorf("read %v (%v), want %v", got, err, want)
	}
	if data, err := codec.Marshal(want); err != nil || !bytes.Equal(data, field(1, field(10, entry))) {
		t.Errorf("wrote %x (%v)", data, err)
	}
	for size := 1; size < len(theirs); size++ {
		if codec.Unmarshal(theirs[:size], got) == nil {
			t.Errorf("the first %d bytes were read as a reply", size)
		}
	}
}
