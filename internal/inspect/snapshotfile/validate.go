package snapshotfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	validatepb "buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"buf.build/go/protovalidate"

	"github.com/tickscale/tickscale/internal/rpc/validate"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// fieldError is what is wrong with one field.
type fieldError struct {
	path  []string
	where string // the path for a person
	cause error
}

func (e *fieldError) Error() string { return fmt.Sprintf("%.200s: %v", e.where, e.cause) }

// invalidAt returns nil for no cause. In the path, an int is an index.
func invalidAt(cause error, path ...any) error {
	if cause == nil {
		return nil
	}
	e := &fieldError{cause: cause}
	for i, element := range path {
		e.path = append(e.path, fmt.Sprint(element))
		switch _, isIndex := element.(int); {
		case isIndex:
			e.where += "[" + e.path[i] + "]"
		case i > 0:
			e.where += "." + e.path[i]
		default:
			e.where = e.path[i]
		}
	}
	return e
}

// Validate says what is wrong with a snapshot that comes from outside, or returns nil.
func Validate(snapshot *apiv1.Snapshot) error {
	if err := validateOwnRules(snapshot); err != nil {
		return err
	}
	err := validate.Validator{}.Validate(snapshot)
	var broken *protovalidate.ValidationError
	if !errors.As(err, &broken) || len(broken.Violations) == 0 {
		return err
	}
	first := broken.Violations[0].Proto
	e := &fieldError{where: protovalidate.FieldPathString(first.GetField()), cause: errors.New(first.GetMessage())}
	for _, element := range first.GetField().GetElements() {
		e.path = append(e.path, element.GetFieldName())
		switch element.GetSubscript().(type) {
		case *validatepb.FieldPathElement_Index:
			e.path = append(e.path, strconv.FormatUint(element.GetIndex(), 10))
		case *validatepb.FieldPathElement_StringKey:
			e.path = append(e.path, element.GetStringKey())
		}
	}
	return e
}

// validateOwnRules checks what the rules in the .proto files cannot say.
func validateOwnRules(snapshot *apiv1.Snapshot) error {
	types := snapshot.GetConfig().GetNodeTypes()
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if err := resources.ValidateTotal(types[name].GetResources()); err != nil {
			return invalidAt(err, "config", "node_types", name, "resources")
		}
		offerings := types[name].GetOfferings()
		for _, offering := range slices.Sorted(maps.Keys(offerings)) {
			if err := resources.ValidateTotal(offerings[offering].GetResources()); err != nil {
				return invalidAt(err, "config", "node_types", name, "offerings", offering, "resources")
			}
		}
	}
	errs := []error{
		validateNodes(snapshot.GetNodes()),
		validateRequests(snapshot.GetDemand(), "demand"),
		validateRequests(snapshot.GetMinimum(), "minimum"),
		validateRequests(snapshot.GetConfig().GetHeadroom(), "config", "headroom"),
	}
	for i, gang := range snapshot.GetGangs() {
		errs = append(errs, validateRequests(gang.GetBundles(), "gangs", i, "bundles"))
	}
	return cmp.Or(errs...)
}

func validateNodes(nodes []*apiv1.Node) error {
	first := map[string]int{}
	for i, node := range nodes {
		if node.GetId() == "" {
			return invalidAt(errors.New("the node has no id"), "nodes", i)
		}
		if earlier, seen := first[node.GetId()]; seen {
			return invalidAt(fmt.Errorf("%.64q is repeated: nodes[%d] has the same id", node.GetId(), earlier), "nodes", i, "id")
		}
		first[node.GetId()] = i
		if err := resources.ValidateTotal(node.GetTotal()); err != nil {
			return invalidAt(err, "nodes", i, "total")
		}
	}
	return nil
}

func validateRequests(requests []*apiv1.Request, path ...any) error {
	for i, request := range requests {
		if err := resources.ValidateRequest(request); err != nil {
			return invalidAt(err, append(path, i)...)
		}
	}
	return nil
}
