package catalog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/rpc/validate"
	"github.com/tickscale/tickscale/internal/textfile"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

const (
	format   = 1
	maxBytes = 256 << 20
)

// Saved is a file of offerings, sizes and prices.
type Saved struct {
	name    string
	content *internalv1.SavedOfferings
}

// ErrOtherFile keeps a slip, such as naming the config twice, from destroying a file.
var ErrOtherFile = errors.New("it exists, and is not a file of offerings that this version reads: remove it, or name another")

// Save writes what a provider made of a config, which holds no secret. It replaces an earlier file whole or not at all.
func Save(path string, written, completed *config.File, now time.Time) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // or the link would be replaced, and its target left out of date
	}
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return ErrOtherFile
		}
		if _, err := Load(path); err != nil && info.Size() > 0 {
			return ErrOtherFile
		}
	}
	data, err := encode(written, completed, now)
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".offerings-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Chmod(0o644), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func encode(written, completed *config.File, now time.Time) ([]byte, error) {
	content := &internalv1.SavedOfferings{
		OfferingsFormat: format, SavedAt: timestamppb.New(now.Truncate(time.Second)), Place: placeOf(written),
		NodeTypes: map[string]*internalv1.SavedType{},
	}
	for name, t := range completed.Config.GetNodeTypes() {
		content.NodeTypes[name] = &internalv1.SavedType{SettingsDigest: settingsDigest(written, name), Completed: &apiv1.NodeType{
			Resources: t.GetResources(), Labels: t.GetLabels(),
			PricePerHour: t.PricePerHour, PriceSource: t.GetPriceSource(), PriceGuessed: t.GetPriceGuessed(),
			Accepts: t.GetAccepts(), Offerings: t.GetOfferings(), OfferingsListed: t.GetOfferingsListed(), AllOrNothing: t.GetAllOrNothing(),
		}}
	}
	compact, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(content)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer // protojson varies its white space, which would spoil a diff of two files
	err = json.Indent(&text, compact, "", "  ")
	return append(text.Bytes(), '\n'), err
}

func placeOf(file *config.File) string {
	return strings.Join(strings.Fields(file.Provider.Type+" "+file.Provider.Text("region")+" "+file.Provider.Text("availability_zone")), " ")
}

// settingsDigest covers what a provider's answer depends on. The launch digest also covers commands, which it does not.
func settingsDigest(file *config.File, name string) string {
	var nodeConfig string
	if launch := file.Launch[name]; launch != nil {
		nodeConfig = launch.NodeConfigJSON
	}
	nodeType := file.Config.GetNodeTypes()[name]
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %v %q", nodeConfig, nodeType.GetResources(), nodeType.GetLabels()))
	return hex.EncodeToString(sum[:12])
}

// Load reads a file that Save wrote. An error names it.
func Load(path string) (*Saved, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	content, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Saved{path, content}, nil
}

func decode(data []byte) (*internalv1.SavedOfferings, error) {
	if len(data) > maxBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxBytes>>20)
	}
	data = textfile.Decode(data)
	var head struct {
		Format int `json:"offerings_format"`
	}
	const notOurs = "this is not a file that `tickscale offerings --save` wrote"
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return nil, fmt.Errorf("%s, or it is cut off: %w", notOurs, err)
	case head.Format < 1:
		return nil, errors.New(notOurs)
	case head.Format > format:
		return nil, fmt.Errorf("its format is %d, and this version reads %d: use a newer tickscale, or save the offerings again", head.Format, format)
	}
	content := &internalv1.SavedOfferings{}
	// A later version may add fields without a new format.
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, content); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(content.GetNodeTypes())) {
		if err := checkType(content.GetNodeTypes()[name].GetCompleted()); err != nil {
			return nil, fmt.Errorf("node type %.64q: %w", name, err)
		}
	}
	return content, checkMarkets(data)
}

// checkMarkets refuses a market that protojson has discarded as unknown, which would pass as on-demand.
func checkMarkets(data []byte) error {
	var written struct {
		NodeTypes map[string]struct {
			Completed struct {
				Offerings map[string]struct{ Market any }
			}
		} `json:"node_types"`
	}
	if err := json.Unmarshal(data, &written); err != nil {
		return err
	}
	for _, nodeType := range slices.Sorted(maps.Keys(written.NodeTypes)) {
		offerings := written.NodeTypes[nodeType].Completed.Offerings
		for _, name := range slices.Sorted(maps.Keys(offerings)) {
			market, isText := offerings[name].Market.(string)
			if _, known := apiv1.Offering_Market_value[market]; isText && !known {
				return fmt.Errorf("node type %.64q: offering %.64q: its market %.64q is not RESERVED, SPOT or ON_DEMAND", nodeType, name, market)
			}
		}
	}
	return nil
}

func checkType(nodeType *apiv1.NodeType) error {
	if nodeType == nil {
		return errors.New("it is empty")
	}
	for _, name := range slices.Sorted(maps.Keys(nodeType.GetOfferings())) {
		if err := Check(name, nodeType.GetOfferings()[name]); err != nil {
			return fmt.Errorf("offering %.64q: %w", name, err)
		}
	}
	return errors.Join(validate.Validator{}.Validate(nodeType), resources.ValidateTotal(nodeType.GetResources()))
}
