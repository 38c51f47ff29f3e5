package auth

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// AccessFileName is the access file that CreateTokens writes.
const AccessFileName = "access"

// Role is a token that CreateTokens writes, to the file Name + ".token".
type Role struct {
	Name   string
	Rights Rights
}

// Roles lists one token for each right. Each may also read, as every kind of caller needs to.
func Roles() []Role {
	return []Role{{"read", Read}, {"report", Read | Report}, {"operate", Read | Operate}, {"internal", Read | Internal}}
}

// CreateTokens makes sure that dir holds a random token for each role, and an access file that knows
// them all. It changes no token, and only adds to an access file, so it is safe to repeat.
func CreateTokens(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	accessPath := filepath.Join(dir, AccessFileName)
	access, err := readCredentialFile(accessPath)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	}
	text, fresh := string(access), map[string]string{}
	for _, role := range Roles() {
		path := filepath.Join(dir, role.Name+".token")
		token, err := Credentials{TokenFile: path}.readToken()
		if errors.Is(err, fs.ErrNotExist) {
			token = rand.Text()
			fresh[path] = token
		} else if err != nil {
			return err
		}
		// An old token that the file lacks was withdrawn on purpose.
		if isNew || fresh[path] != "" {
			text = strings.TrimLeft(strings.TrimRight(text, "\n")+"\n", "\n") + accessLine(role.Rights, token) + " # " + role.Name + ".token\n"
		}
	}
	if text == string(access) {
		return nil
	}
	// The access file goes first: after a crash, a digest with no token does no harm.
	if err := replaceFile(accessPath, text); err != nil {
		return err
	}
	for path, token := range fresh {
		if err := replaceFile(path, token+"\n"); err != nil {
			return err
		}
	}
	return nil
}

func replaceFile(path, content string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
