package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/tickscale/tickscale/internal/textfile"
)

const minTokenLength = 16

// grants is what an access file says. Tokens are kept as digests, so that the time of a look-up tells
// nothing about them.
type grants struct {
	tokens map[[sha256.Size]byte]Rights
	names  map[string]Rights
}

// accessLine returns a line of an access file that grants rights to a token without revealing it.
func accessLine(rights Rights, token string) string {
	return fmt.Sprintf("%s sha256:%x", rights, sha256.Sum256([]byte(token)))
}

func readAccessFile(path string) (*grants, error) {
	data, err := readCredentialFile(path)
	if err != nil {
		return nil, fmt.Errorf("access file: %w", err)
	}
	return parseAccess(path, string(textfile.Decode(data)))
}

// parseAccess reads lines of the form "read,report token:SECRET". Its errors never quote a line.
func parseAccess(name, text string) (*grants, error) {
	g := &grants{tokens: map[[sha256.Size]byte]Rights{}, names: map[string]Rights{}}
	// Files that were joined have a byte order mark where each began.
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n", "\t", " ").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(" "+line, " #")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if err := g.add(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	if len(g.tokens)+len(g.names) == 0 {
		return nil, fmt.Errorf("%s grants nothing to anyone", name)
	}
	return g, nil
}

func (g *grants) add(line string) error {
	list, credential, _ := strings.Cut(line, " ")
	rights, err := parseRights(list)
	if err != nil {
		return err
	}
	kind, value, _ := strings.Cut(strings.TrimSpace(credential), ":")
	switch {
	case kind == "token":
		if !isToken(value) || len(value) < minTokenLength {
			return fmt.Errorf("a token must be one word of at least %d printable ASCII characters", minTokenLength)
		}
		g.tokens[sha256.Sum256([]byte(value))] |= rights
	case kind == "sha256":
		digest, err := hex.DecodeString(value)
		if err != nil || len(digest) != sha256.Size {
			return errors.New("a digest must be 64 hexadecimal digits")
		}
		g.tokens[[sha256.Size]byte(digest)] |= rights
	case kind == "cert" && value != "":
		g.names[value] |= rights
	default:
		return errors.New("the rights must be followed by token:SECRET, sha256:DIGEST or cert:NAME")
	}
	return nil
}
