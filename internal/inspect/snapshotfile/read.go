// Package snapshotfile reads and writes a snapshot as the protobuf JSON of the API's own message.
//
// A file either gives a snapshot that passes Validate, or is refused with its name, the line and the cause.
// A field that this version does not know is skipped with a warning, unless it looks like a slip of the pen.
package snapshotfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tickscale/tickscale/internal/textfile"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	// MaxBytes is the size of the largest file that is read.
	MaxBytes = 256 << 20
	// maxObjects bounds the memory that a file decodes to: two bytes can stand for a node.
	maxObjects = 4_000_000
	// maxValues bounds the time that it takes to decode. A real file of MaxBytes has fewer.
	maxValues = 20_000_000
	maxDepth  = 32
)

// Load reads a snapshot file. Each warning names the file and the line.
func Load(path string) (snapshot *apiv1.Snapshot, warnings []string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, nil, err
	}
	return Parse(path, data)
}

// Parse is Load for a file's content.
func Parse(name string, data []byte) (*apiv1.Snapshot, []string, error) {
	if len(data) > MaxBytes {
		return nil, nil, fmt.Errorf("%s: the file is larger than %d MiB", name, MaxBytes>>20)
	}
	d := &document{name: name, data: textfile.Decode(data)}
	switch {
	case len(bytes.TrimSpace(d.data)) == 0:
		return nil, nil, fmt.Errorf("%s:1: the file is empty; a snapshot is a JSON object", name)
	case bytes.Count(d.data, []byte("{")) > maxObjects:
		return nil, nil, fmt.Errorf("%s: the file has more than %d objects", name, maxObjects)
	case bytes.Count(d.data, []byte(",")) > maxValues:
		return nil, nil, fmt.Errorf("%s: the file has more than %d values", name, maxValues)
	}
	snapshot, err := d.decode()
	if err != nil {
		return nil, nil, err
	}
	var invalid *fieldError
	if err := Validate(snapshot); errors.As(err, &invalid) {
		return nil, nil, d.errorf(d.find(invalid.path), "%v", invalid)
	} else if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	d.warnOfStrayLayout(snapshot)
	return snapshot, d.warnings, nil
}

// warnOfStrayLayout points out the first layout that the planner ignores, such as one for "gpu".
func (d *document) warnOfStrayLayout(snapshot *apiv1.Snapshot) {
	for i, node := range snapshot.GetNodes() {
		for j, layout := range node.GetDevices() {
			if name := layout.GetResource(); !resources.IsDevice(name) {
				offset := d.find([]string{"nodes", strconv.Itoa(i), "devices", strconv.Itoa(j), "resource"})
				d.warnings = append(d.warnings, d.errorf(offset, "warning: %.64q is no device resource, such as GPU, so its layout is ignored", name).Error())
				return
			}
		}
	}
}

// document is a file that is being read.
type document struct {
	name     string
	data     []byte
	warnings []string
}

func (d *document) line(offset int64) int {
	return 1 + bytes.Count(d.data[:min(max(0, offset), int64(len(d.data)))], []byte("\n"))
}

func (d *document) errorf(offset int64, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", d.name, d.line(offset), fmt.Sprintf(format, args...))
}

func (d *document) decode() (*apiv1.Snapshot, error) {
	snapshot, options := &apiv1.Snapshot{}, protojson.UnmarshalOptions{RecursionLimit: maxDepth}
	if options.Unmarshal(d.data, snapshot) == nil {
		return snapshot, nil
	}
	unknownStates, err := d.reviewUnknowns()
	if err != nil {
		return nil, err
	}
	options.DiscardUnknown = true
	if err := options.Unmarshal(d.data, snapshot); err != nil {
		return nil, d.restate(err)
	}
	for _, node := range unknownStates {
		snapshot.Nodes[node].State = unknownState
	}
	return snapshot, nil
}

var position = regexp.MustCompile(`(?s)\(line (\d+):\d+\): (.*)`)

// restate moves the line of an error of protojson's to the front.
func (d *document) restate(err error) error {
	match := position.FindStringSubmatch(err.Error())
	if match == nil {
		return d.errorf(0, "%.200s", err)
	}
	line, _ := strconv.Atoi(match[1]) // the pattern allows only digits
	return fmt.Errorf("%s:%d: %.200s", d.name, line, match[2])
}
