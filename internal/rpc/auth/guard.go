package auth

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Security says who may call a server. With the zero value anyone may do anything, on loopback only.
// The access file and the certificate are read again when they change.
type Security struct {
	// AccessFile grants rights to tokens and to the names in client certificates.
	AccessFile string
	// CertFile and KeyFile turn on TLS.
	CertFile, KeyFile string
	// ClientCAFile makes every caller show a certificate. Without an access file, such a caller has every right.
	ClientCAFile string
	// AnonymousRead gives the right to read to callers that show no token.
	AnonymousRead bool
	// Insecure allows addresses other than loopback without credentials.
	Insecure bool
}

// ChecksCallers says whether a caller needs any credential.
func (s Security) ChecksCallers() bool { return s.AccessFile != "" || s.ClientCAFile != "" }

// Guard decides what a caller may do, over gRPC and HTTP alike.
type Guard struct {
	Security
	log    *slog.Logger
	tls    *tls.Config         // nil for plain text
	grants *reloading[*grants] // nil without an access file
}

// NewGuard reads the files that security names.
func NewGuard(security Security, log *slog.Logger) (*Guard, error) {
	g := &Guard{Security: security, log: log}
	if err := g.loadTLS(); err != nil || security.AccessFile == "" {
		return g, err
	}
	var err error
	g.grants, err = newReloading(func() (*grants, error) {
		granted, err := readAccessFile(security.AccessFile)
		if err == nil && len(granted.names) > 0 && security.ClientCAFile == "" {
			err = fmt.Errorf("%s names certificates, which needs --client-ca", security.AccessFile)
		}
		return granted, err
	})
	return g, err
}

// TLS returns the server's TLS config, or nil for plain text.
func (g *Guard) TLS() *tls.Config { return g.tls }

func (g *Guard) loadTLS() error {
	if g.CertFile == "" && g.KeyFile == "" {
		if g.ClientCAFile != "" {
			return errors.New("--client-ca needs --server-cert and --server-key")
		}
		return nil
	}
	pair, err := newReloading(func() (*tls.Certificate, error) { return readKeyPair(g.CertFile, g.KeyFile) })
	if err != nil {
		return err
	}
	g.tls = &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			certificate, err := pair.get()
			if err != nil {
				g.log.Warn("keeping the last good certificate", "error", err)
			}
			return certificate, nil
		},
	}
	if g.ClientCAFile != "" {
		g.tls.ClientAuth = tls.RequireAndVerifyClientCert
		g.tls.ClientCAs, err = readAuthorities(g.ClientCAFile)
	}
	return err
}

// caller is what the other side of a call has shown.
type caller struct {
	authorization string               // the header
	tls           *tls.ConnectionState // nil for plain text
}

// admit returns nil, Unauthenticated or PermissionDenied.
func (g *Guard) admit(c caller, needed Rights) error {
	if g.grants == nil || needed == 0 {
		return nil // either nobody is checked, or the handshake has done it
	}
	granted, err := g.grants.get()
	if err != nil {
		g.log.Warn("keeping the last good access file", "error", err)
	}
	var rights Rights
	if c.authorization != "" {
		if rights = granted.tokens[sha256.Sum256([]byte(tokenOf(c.authorization)))]; rights == 0 {
			return status.Error(codes.Unauthenticated, "the token is not known")
		}
	}
	if c.tls != nil && len(c.tls.VerifiedChains) > 0 {
		for _, name := range namesOf(c.tls.VerifiedChains[0][0]) {
			rights |= granted.names[name]
		}
	}
	switch {
	case rights.has(needed), g.AnonymousRead && needed == Read:
		return nil
	case rights == 0:
		return status.Errorf(codes.Unauthenticated, "this needs a credential with the right %q", needed)
	default:
		return status.Errorf(codes.PermissionDenied, "this needs the right %q, and the caller has %q", needed, rights)
	}
}

// tokenOf also takes the token as the password of Basic, which is all that a browser can send.
func tokenOf(authorization string) string {
	scheme, value, _ := strings.Cut(authorization, " ")
	value = strings.TrimSpace(value)
	switch strings.ToLower(scheme) {
	case "bearer":
		return value
	case "basic":
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
			_, password, _ := strings.Cut(string(decoded), ":")
			return password
		}
	}
	return ""
}

func namesOf(certificate *x509.Certificate) []string {
	names := append([]string{certificate.Subject.CommonName}, certificate.DNSNames...)
	for _, uri := range certificate.URIs {
		names = append(names, uri.String())
	}
	return names
}
