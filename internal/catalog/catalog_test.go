package catalog

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// fixture was saved for savedFor, and is never written again.
const (
	fixture  = "testdata/format1.json"
	savedFor = `provider: {type: remote, address: "127.0.0.1:1"}
max_workers: 9
available_node_types:
  plain: {resources: {CPU: 2}, node_config: {}, price_per_hour: 7}
  gpu:
    resources: {CPU: 4, GPU: 1}
    node_config: {instance_type: l4.small}
    offerings: {instance_types: ["*4.small"], markets: [spot], max_cpus: 8}
`
)

func parse(t *testing.T, text string) *config.File {
	t.Helper()
	file, err := config.Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func complete(t *testing.T, path string, file *config.File) *config.File {
	t.Helper()
	saved, err := Load(path)
	if err == nil {
		file, err = saved.Complete(file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func offeringsOf(c *apiv1.Config) string {
	return strings.Join(slices.Sorted(maps.Keys(c.GetNodeTypes()["gpu"].GetOfferings())), " ")
}

func TestSavedOfferingsFollowThePresentConfig(t *testing.T) {
	const l4, all = "l4.small/spot/a l4.small/spot/b", "l4.small/spot/a l4.small/spot/b t4.small/spot/a t4.small/spot/b"
	for _, tc := range []struct{ old, edit, offerings, warning string }{
		{"", "", all, ""},
		{"max_workers: 9", "max_workers: 9\nsetup_commands: [more]", all, ""},
		{`"*4.small"`, "l4.small", l4, ""},
		{"max_cpus: 8", "max_cpus: 4, min_gpu_memory: 20Gi", l4, ""},
		{"max_cpus: 8", "max_cpus: 8, max_price_per_hour: 0.2", "t4.small/spot/a", ""},
		{"max_cpus: 8", "max_cpus: 2", "", "is never launched"},
		{"max_cpus: 8", "max_cpus: 16", all, "some may be missing"},
		{`"*4.small"`, "l4.*", l4, "some may be missing"},
		{"[spot]", "[spot, on-demand]", all, "some may be missing"},
		{"markets: [spot], ", "", "", "other instance_types or markets, so the type is taken as written"},
		{"l4.small}", "t4.small}", "", "another node_config"},
		{"offerings: {", "# {", "", ""},
		{"    offerings:", "    price_per_hour: 1\n    offerings:", all, "another price_per_hour"},
		{"plain:", "renamed:", all, "node type renamed: testdata/format1.json lacks it"},
		{"type: remote,", "type: remote, region: north,", all, "saved for remote, not for remote north"},
	} {
		written := parse(t, strings.Replace(savedFor, tc.old, tc.edit, 1))
		file := complete(t, fixture, written)
		if got := offeringsOf(file.Config); got != tc.offerings || offeringsOf(written.Config) != "" {
			t.Errorf("with %q the offerings are %q, want %q", tc.edit, got, tc.offerings)
		}
		if w := file.Warnings; len(w) != min(1, len(tc.warning)) || !strings.Contains(fmt.Sprint(w), tc.warning) {
			t.Errorf("with %q the warnings are %v, want %q", tc.edit, w, tc.warning)
		}
	}
}

func TestAQuotedPriceIsSavedAndAWrittenOneIsNot(t *testing.T) {
	written, quoted, path := parse(t, savedFor), parse(t, savedFor), filepath.Join(t.TempDir(), "saved.json")
	gpu := quoted.Config.GetNodeTypes()["gpu"]
	gpu.PricePerHour, gpu.PriceSource, gpu.Resources["memory"] = new(3.0), "price list", 5
	if err := Save(path, written, quoted, time.Now()); err != nil {
		t.Fatal(err)
	}
	types := complete(t, path, parse(t, strings.Replace(savedFor, ", price_per_hour: 7", "", 1))).Config.GetNodeTypes()
	if policy.Price(types["gpu"]) != 3 || types["gpu"].GetResources()["memory"] != 5 || !policy.PriceIsGuessed(types["plain"]) {
		t.Errorf("the types are %v", types)
	}
	if types = complete(t, path, parse(t, savedFor+"    price_per_hour: 2")).Config.GetNodeTypes(); policy.Price(types["gpu"]) != 2 {
		t.Errorf("a written price of 2 became %v", types["gpu"])
	}
}

func TestSavingThroughALinkRenewsItsTarget(t *testing.T) {
	file, target, link := parse(t, savedFor), filepath.Join(t.TempDir(), "saved.json"), filepath.Join(t.TempDir(), "link.json")
	if err := errors.Join(os.WriteFile(target, nil, 0o600), os.Symlink(target, link), Save(link, file, file, time.Now())); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(target); err != nil {
		t.Error(err)
	}
}

func TestABadFileIsRefusedAndNeverReplaced(t *testing.T) {
	good, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	edited := func(old, edit string) string { return strings.Replace(string(good), old, edit, 1) }
	for content, cause := range map[string]string{
		savedFor:           "not a file that",
		`{"config": {}}`:   "not a file that",
		string(good[:300]): "cut off",
		edited(`"offerings_format": 1`, `"offerings_format": 2`): "use a newer tickscale",
		edited(`"price_per_hour": 0.2`, `"price_per_hour": -1`):  `offering "t4.small/spot/a"`,
		edited(`"market": "SPOT"`, `"market": "spot"`):           `its market "spot" is not`,
		`{"offerings_format": 1, "node_types": {"gpu": {}}}`:     "it is empty",
	} {
		path := filepath.Join(t.TempDir(), "saved.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), cause) {
			t.Errorf("error = %v, want %q", err, cause)
		}
		if file := parse(t, savedFor); !errors.Is(Save(path, file, file, time.Now()), ErrOtherFile) {
			t.Errorf("a file that gives %q was replaced", cause)
		}
	}
}

func TestAWhatIfBorrowsOnlyAListThatIsWholeForIt(t *testing.T) {
	running := complete(t, fixture, parse(t, savedFor)).Config
	for edit, want := range map[[2]string]string{
		{`"*4.small"`, "t4.small"}:      "t4.small/spot/a t4.small/spot/b",
		{"max_cpus: 8", "max_cpus: 16"}: "",
		{"l4.small}", "t4.small}"}:      "",
	} {
		asked := parse(t, strings.Replace(savedFor, edit[0], edit[1], 1)).Config
		if got := offeringsOf(Borrow(asked, running)); got != want || offeringsOf(asked) != "" {
			t.Errorf("with %q the offerings are %q, want %q", edit[1], got, want)
		}
	}
}

func TestTheDearestOfTooManyAreLeftOut(t *testing.T) {
	listed, nodeType := map[string]*apiv1.Offering{}, &apiv1.NodeType{}
	for i := range maxOfferings + 2 {
		listed[fmt.Sprint(i)] = &apiv1.Offering{PricePerHour: new(float64(maxOfferings + 2 - i))}
	}
	if leftOut, kept := Stock(nodeType, listed), nodeType.GetOfferings(); leftOut != 2 || len(kept) != maxOfferings || kept["0"] != nil || kept["1"] != nil {
		t.Errorf("%d were left out and %d kept, want all but the dearest 2", leftOut, len(kept))
	}
}
