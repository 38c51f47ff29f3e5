package snapshotfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Write writes a snapshot that Read reads back. Each idle node also gets `idle_seconds`, which a person can edit.
func Write(w io.Writer, snapshot *apiv1.Snapshot) error {
	snapshot = proto.CloneOf(snapshot)
	for _, node := range snapshot.GetNodes() {
		if node.IdleSeconds == nil && node.GetIdleSince() != nil && snapshot.GetTime() != nil {
			idle := snapshot.GetTime().AsTime().Sub(node.GetIdleSince().AsTime())
			node.IdleSeconds = proto.Float64(max(0, idle).Seconds())
		}
	}
	compact, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(snapshot)
	if err != nil {
		return fmt.Errorf("encode the snapshot: %w", err)
	}
	// protojson varies its white space from build to build, which would spoil a diff of two files.
	var text bytes.Buffer
	if err := json.Indent(&text, compact, "", "  "); err != nil {
		return fmt.Errorf("encode the snapshot: %w", err)
	}
	text.WriteByte('\n')
	_, err = text.WriteTo(w)
	return err
}
