// Package violation makes protovalidate's errors name the number that broke a rule.
package violation

import (
	"errors"
	"fmt"

	"buf.build/go/protovalidate"
)

// WithValues rewrites a validation error in place, and returns it. A NaN would otherwise only be told that it must be at least 0.
func WithValues(err error) error {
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
