// Package warnings collects the warnings of one snapshot.
package warnings

import (
	"fmt"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// longest keeps a message that quotes the outside within the API's limit.
const longest = 4096

// List is warnings in the order in which they are shown.
type List []*apiv1.Warning

// Add appends a warning.
func (w *List) Add(code, subject, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	text = strings.ToValidUTF8(text[:min(len(text), longest)], "")
	*w = append(*w, &apiv1.Warning{Code: code, Subject: subject, Message: text})
}
