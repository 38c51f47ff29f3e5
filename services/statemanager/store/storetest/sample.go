package storetest

import (
	"crypto/sha512"
	_ "embed"
	"encoding/base64"
	"fmt"

	"google.golang.org/protobuf/encoding/prototext"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

//go:embed sample.txtpb
var sample []byte

// Sample returns the ledger that the fixtures of format 1 hold, so it never changes.
func Sample() *internalv1.Ledger {
	ledger := &internalv1.Ledger{}
	if err := prototext.Unmarshal(sample, ledger); err != nil {
		panic(fmt.Sprintf("a field of the ledger was renamed or removed: %v", err))
	}
	return ledger
}

// Instances returns n instances, sorted by id, each with about 130 bytes that do not compress.
func Instances(n int) []*apiv1.Node {
	all := make([]*apiv1.Node, n)
	for i := range all {
		noise := sha512.Sum512(fmt.Append(nil, i))
		more := sha512.Sum512(noise[:])
		all[i] = &apiv1.Node{
			Id: fmt.Sprintf("n-%07d", i), NodeType: "gpu", State: apiv1.Node_QUEUED,
			Instance: &apiv1.Instance{Reason: base64.StdEncoding.EncodeToString(append(noise[:], more[:]...))},
		}
	}
	return all
}
