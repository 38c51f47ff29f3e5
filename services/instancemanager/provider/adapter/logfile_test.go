package adapter

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickscale/tickscale/services/instancemanager/provider/adapter/internal/secrets"
)

func TestALogHoldsNoSecret(t *testing.T) {
	var known secrets.Set
	known.AddText(`export HF_TOKEN="SECRET one"; docker login -u me -p SECRET2; pip install --index-url https://me:SECRET3@host/simple x`)
	known.AddText("aws configure set aws_secret_access_key SECRET4 && tool --password SECRET5 --use-token=1")
	known.AddTree(map[string]any{"region": "west1", "gcp_credentials": map[string]any{"type": "service_account", "credentials": "SECRET6\nSECRET7"}})
	path := filepath.Join(t.TempDir(), "log")
	log, err := openLog(path, known.Hide)
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{
		"SECRET one SECRET2 SECRET3 SECRET4 SECRET5 SECRET7 SEC", "RET6\r\n",
		"+ DB_PASS=SECRET8 curl -H 'Authorization: Bearer SECRET9' {\"api_key\": \"SECRET10\"}\n",
		strings.Repeat("SECRET", maxLineBytes) + "\n", "Connection to 10.0.0.2 closed.\r\n", "\x1b[31mno service_account in west1 for 1\x1b[0m",
	} {
		_, _ = log.Write([]byte(part))
	}
	quote := log.quote()
	log.close()
	stored, err := os.ReadFile(path)
	if all := quote + string(stored); err != nil || strings.Contains(all, "SECRET") || strings.Contains(all, "RET6") {
		t.Errorf("%v: %s", err, all)
	}
	if !strings.Contains(quote, "| [a very long line] | no service_account in west1 for 1 (the end of "+path) {
		t.Errorf("the quote is %q", quote)
	}
}
