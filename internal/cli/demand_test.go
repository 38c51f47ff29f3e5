package cli

import (
	"fmt"
	"strings"
	"testing"

	"buf.build/go/protovalidate"

	"github.com/tickscale/tickscale/pkg/resources"
)

var demands = map[string]string{
	"GPU=1,CPU=8 x20":                   "20 of 8 CPU, 1 GPU",
	" GPU = 0.5, memory=16GiB X 3 ":     "3 of 0.5 GPU, 16 GiB memory",
	"CPU=1 @zone=in(a, b) @spot=!x x 2": "2 of 1 CPU with spot=!x, zone=in(a,b)",
	"@model=x86":                        "1 of no resources with model=x86",
	"disk=2k":                           "1 of 2000 disk",
	"":                                  "names no resource",
	"GPU":                               "is not NAME=VALUE",
	"GPU=0,5":                           "is not NAME=VALUE",
	"GPU=1x20":                          "a space before the count",
	"GPU=1,GPU=2":                       "given twice",
	"GPU=NaN":                           "is not a number",
	"CPU=-1":                            "from 0 to",
	"CPU=1 x-3":                         "must be a whole number",
	"CPU=1 x1,000":                      "in plain digits",
	"CPU=1 @zone=in(a":                  "closing bracket",
}

func TestParseDemand(t *testing.T) {
	for text, want := range demands {
		request, err := parseDemand(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(resources.Count(request), " of ", resources.DescribeRequest(request))
		}
		if err == nil && got != want || !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func FuzzParseDemand(f *testing.F) {
	for text := range demands {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if request, err := parseDemand(text); err == nil && len(text) < 2000 {
			if err := protovalidate.Validate(request); err != nil {
				t.Errorf("%q gives a request that the API refuses: %v", text, err)
			}
		}
	})
}
