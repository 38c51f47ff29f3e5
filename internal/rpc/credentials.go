package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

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

func (c Credentials) dialOptions() ([]grpc.DialOption, error) {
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
	return append(options, grpc.WithPerRPCCredentials(bearer{token})), nil
}

func (c Credentials) transport() (credentials.TransportCredentials, error) {
	if !c.TLS && c.CAFile == "" && c.CertFile == "" && c.KeyFile == "" && c.ServerName == "" {
		return insecure.NewCredentials(), nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		var err error
		if config.RootCAs, err = readAuthorities(c.CAFile); err != nil {
			return nil, err
		}
	}
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := newReloading(func() (*tls.Certificate, error) { return readKeyPair(c.CertFile, c.KeyFile) })
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, _ := pair.get() // half-way through a rotation, the last good pair serves
			return certificate, nil
		}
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

type bearer struct{ token *reloading[string] }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, _ := b.token.get() // half-way through a rotation, the last good token serves
	return map[string]string{"authorization": "Bearer " + token}, nil
}

// RequireTransportSecurity is false, because a private network or a service mesh may stand in for TLS.
func (bearer) RequireTransportSecurity() bool { return false }

func readAuthorities(path string) (*x509.CertPool, error) {
	data, err := readCredentialFile(path)
	if err != nil {
		return nil, fmt.Errorf("certificate authorities: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

func readKeyPair(certFile, keyFile string) (*tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("a certificate and its key must be given together")
	}
	cert, err := readCredentialFile(certFile)
	if err != nil {
		return nil, fmt.Errorf("certificate: %w", err)
	}
	key, err := readCredentialFile(keyFile)
	if err != nil {
		return nil, fmt.Errorf("certificate's key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	return &pair, nil
}
