package app

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPasswordFileAsEditorsSaveIt(t *testing.T) {
	for _, saved := range []string{"pw", "pw\n", "\ufeffpw\r\n", "\xff\xfep\x00w\x00\r\x00\n\x00"} {
		opts := StoreOptions{PasswordFile: filepath.Join(t.TempDir(), "password")}
		opts.Etcd.Username = "tickscale"
		if err := os.WriteFile(opts.PasswordFile, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := opts.password(); got != "pw" || err != nil {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
}
