// Package shallow copies messages that are shared and never modified, in order to change a few of their fields.
package shallow

import (
	"reflect"

	"google.golang.org/protobuf/proto"
)

// Copy returns a new message that shares each field's value with the given one, be it a list, a map or a pointer.
// Assign to the copy's fields, and never write through them.
func Copy[M proto.Message](message M) M {
	to := message.ProtoReflect().New().Interface()
	Into(to, message)
	return to.(M) //nolint:forcetypeassert // New keeps the type
}

// Into makes a generated message such a copy of another of its type. Go's reflection does that several times faster
// than protobuf's, and every snapshot passes through here.
func Into(to, from proto.Message) {
	source, target := reflect.ValueOf(from), reflect.ValueOf(to).Elem()
	if source.IsNil() {
		return
	}
	for i := range target.NumField() {
		if field := target.Field(i); field.CanSet() {
			field.Set(source.Elem().Field(i))
		}
	}
}
