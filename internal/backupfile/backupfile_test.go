package backupfile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
)

// The fixture was written by the first release. Never write it again: add one for each new format.
func fixture(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/format1.backup")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReadsFormat1(t *testing.T) {
	ledger, err := Read(bytes.NewReader(fixture(t)))
	if err != nil {
		t.Fatal(err)
	}
	nodes := ledger.GetInstances()
	if ledger.GetMeta().GetReservedTick() != 5000 || ledger.GetMeta().GetPauseReason() != "moving house" ||
		ledger.GetConfig().GetNodeTypes()["gpu"].GetPricePerHour() != 12.5 ||
		len(nodes) != 3 || !nodes[0].GetProtected() || nodes[2].GetInstance().GetLaunch().GetId() != "call-1" {
		t.Errorf("read %v", ledger)
	}
}

func TestReadRefuses(t *testing.T) {
	good := string(fixture(t))
	for name, tc := range map[string]struct{ file, want string }{
		"empty":       {"", "not a tickscale backup"},
		"another":     {strings.Repeat("{}", 9000), "not a tickscale backup"},
		"newer":       {strings.Replace(good, "backup 1", "backup 2", 1), "has format 2"},
		"cut short":   {good[:len(good)-1], "checksum"},
		"header only": {good[:30], "checksum"},
		"changed":     {good[:200] + string([]byte{good[200] ^ 1}) + good[201:], "checksum"},
		"doubled":     {good + good, "checksum"},
	} {
		if _, err := Read(strings.NewReader(tc.file)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestSaveReplacesOnlyBackups(t *testing.T) {
	ledger := &internalv1.Ledger{Meta: &internalv1.Meta{LedgerId: "new"}}
	for before, want := range map[string]error{"": nil, string(fixture(t)): nil, "cluster_name: precious and long\n": ErrOtherFile, "x": ErrOtherFile} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(before), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := Save(path, ledger); !errors.Is(err, want) {
			t.Fatalf("Save over %.20q returned %v, want %v", before, err, want)
		}
		after, _ := os.ReadFile(path)
		got, _ := Read(bytes.NewReader(after))
		if want == nil && !proto.Equal(got, ledger) || want != nil && string(after) != before {
			t.Errorf("Save over %.20q left %q", before, after)
		}
		if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
			t.Errorf("Save left %v", entries)
		}
	}
}

func TestSaveNamesAMissingFolder(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "missing")
	err := Save(filepath.Join(folder, "file"), &internalv1.Ledger{})
	if want := "cannot write in the folder " + folder + ": no such file or directory"; err == nil || err.Error() != want {
		t.Errorf("Save returned %v, want %s", err, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fixture(f))
	f.Add([]byte(magic + "1 \n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if ledger, err := Read(bytes.NewReader(file)); (ledger == nil) == (err == nil) {
			t.Errorf("Read returned %v and %v", ledger, err)
		}
	})
}
