// Package validate holds a message to the rules in its .proto file, whether it came in a call or from a file.
package validate

import (
	"errors"
	"fmt"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/proto"
)

// Validator is a protovalidate.Validator that stops at the first broken rule, and names the number that broke it.
// A NaN would otherwise only be told that it must be at least 0.
type Validator struct{}

// Validate implements protovalidate.Validator.
func (Validator) Validate(message proto.Message, options ...protovalidate.ValidationOption) error {
	err := protovalidate.Validate(message, append(options, protovalidate.WithFailFast())...)
	broken, ok := errors.AsType[*protovalidate.ValidationError](err)
	if !ok {
		return err
	}
	for _, v := range broken.Violations {
		switch number := v.FieldValue.Interface().(type) {
		case float64:
			v.Proto.SetMessage(fmt.Sprintf("is %.16g, but %s", number, v.Proto.GetMessage()))
		case int64:
			v.Proto.SetMessage(fmt.Sprintf("is %d, but %s", number, v.Proto.GetMessage()))
		}
	}
	return err
}
