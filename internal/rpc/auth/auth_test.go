package auth

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAccessFile(t *testing.T) {
	const secret = "s3cret-s3cret-s3cret"
	granted, err := parseAccess("f", "\ufeff# rights\r\n\r\n\tread,report\ttoken:"+secret+" # a bridge\r\n"+accessLine(Operate, secret)+"\rread cert:Team A")
	if err != nil || len(granted.tokens) != 1 || granted.names["Team A"] != Read {
		t.Fatalf("got %+v, %v", granted, err)
	}
	for _, rights := range granted.tokens {
		if rights != Read|Report|Operate {
			t.Errorf("rights = %v", rights)
		}
	}
	for text, want := range map[string]string{
		"":                             "f grants nothing",
		"\n" + secret:                  "f:2: a line must begin with some of the rights read,report,operate,internal",
		"raed token:" + secret:         "f:1: a line must begin",
		"read " + secret:               "f:1: the rights must be followed by",
		"read, report token:" + secret: "f:1: a line must begin",
		"read token:short":             "f:1: a token must be one word of at least 16",
		"read token:" + secret + " x":  "f:1: a token must be one word",
		"read sha256:abcd":             "f:1: a digest must be 64",
		"read cert:":                   "f:1: the rights must be followed by",
	} {
		if _, err := parseAccess("f", text); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: got %v, want %q and no token", text, err, want)
		}
	}
}

func FuzzAccessFile(f *testing.F) {
	f.Add("read,report token:0123456789abcdef # x\ninternal cert:a\n" + accessLine(Read, "x"))
	f.Fuzz(func(t *testing.T, text string) {
		granted, err := parseAccess("f", text)
		if err == nil && granted.names[""] != 0 {
			t.Errorf("%q grants rights to a certificate without a name", text)
		}
	})
}

func TestCreateTokens(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "tokens")
	create := func() (tokens []string) {
		if err := CreateTokens(dir); err != nil {
			t.Fatal(err)
		}
		guard, err := NewGuard(Security{AccessFile: filepath.Join(dir, AccessFileName)}, slog.Default())
		if err != nil {
			t.Fatal(err)
		}
		for _, role := range Roles() {
			token, err := Credentials{TokenFile: filepath.Join(dir, role.Name+".token")}.readToken()
			holder := caller{authorization: "Bearer " + token}
			if err != nil || guard.admit(holder, role.Rights) != nil || guard.admit(holder, allRights) == nil {
				t.Errorf("the token %s does not have just its rights: %v", role.Name, err)
			}
			tokens = append(tokens, token)
		}
		return tokens
	}
	first := create()
	if again := create(); !slices.Equal(first, again) {
		t.Error("a second run changed the tokens")
	}
	if err := os.Remove(filepath.Join(dir, "read.token")); err != nil {
		t.Fatal(err)
	}
	if third := create(); third[0] == first[0] || !slices.Equal(third[1:], first[1:]) {
		t.Error("only the missing token should be new")
	}
	if info, err := os.Stat(filepath.Join(dir, "read.token")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("a token's file: %v, %v", info, err)
	}
}
