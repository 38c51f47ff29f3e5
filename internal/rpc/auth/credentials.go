package auth

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tickscale/tickscale/internal/dialer"
	"github.com/tickscale/tickscale/internal/textfile"
)

// Credentials say how a caller proves who it is, and whom it trusts. The zero value is plain text with no token.
// The token file and the certificate are read again when they change.
type Credentials struct {
	Token, TokenFile string
	// TLS is implied by any of the fields below.
	TLS               bool
	CAFile            string
	CertFile, KeyFile string
	ServerName        string
}

// DialOptions reads the files, and returns the options that make a connection use them.
func (c Credentials) DialOptions() ([]grpc.DialOption, error) {
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	if c.ServerName != "" {
		options = append(options, grpc.WithAuthority(c.ServerName))
	}
	if c.Token == "" && c.TokenFile == "" {
		return options, nil
	}
	token, err := newReloading(c.readToken)
	if err != nil {
		return nil, err
	}
	return append(options, dialer.WithToken(func() string {
		current, _ := token.get() // half-way through a rotation, the last good token serves
		return current
	})), nil
}

func (c Credentials) transport() (credentials.TransportCredentials, error) {
	if !c.TLS && c.CAFile == "" && c.CertFile == "" && c.KeyFile == "" && c.ServerName == "" {
		return insecure.NewCredentials(), nil
	}
	config, err := ClientTLS(c.CAFile)
	if err != nil {
		return nil, err
	}
	if err := AddClientCertificate(config, c.CertFile, c.KeyFile); err != nil {
		return nil, err
	}
	return credentials.NewTLS(config), nil
}

func (c Credentials) readToken() (string, error) {
	token, from := c.Token, "the token"
	if c.TokenFile != "" {
		if token != "" {
			return "", errors.New("give a token or a token file, not both")
		}
		data, err := readCredentialFile(c.TokenFile)
		if err != nil {
			return "", fmt.Errorf("token file: %w", err)
		}
		token, from = string(textfile.Decode(data)), c.TokenFile
	}
	token = strings.TrimSpace(token)
	if !isToken(token) {
		return "", fmt.Errorf("%s must be one word of printable ASCII", from)
	}
	return token, nil
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
