// Package shallow copies messages that are shared and never modified, in order to change a few of their fields.
package shallow

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Copy returns a new message that shares each field's value with the given one.
func Copy[M proto.Message](message M) M {
	from := message.ProtoReflect()
	to := from.New()
	from.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		to.Set(field, value)
		return true
	})
	return to.Interface().(M) //nolint:forcetypeassert // New keeps the type
}
