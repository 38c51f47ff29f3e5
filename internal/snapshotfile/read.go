// Package snapshotfile reads and writes a snapshot as the protobuf JSON of the API's own message.
package snapshotfile

import (
	"os"

	"google.golang.org/protobuf/encoding/protojson"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Read reads a snapshot file.
func Read(path string) (*apiv1.Snapshot, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	snapshot := &apiv1.Snapshot{}
	return snapshot, protojson.Unmarshal(data, snapshot)
}
