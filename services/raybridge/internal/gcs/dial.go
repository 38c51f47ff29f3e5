package gcs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

const (
	maxMessageSize = 512 << 20 // as in Ray
	flowWindow     = 16 << 20  // fixed, which saves gRPC a ping with each reply
)

// Dialer opens connections to Ray's servers, with the token and the certificates that Ray's own variables name.
type Dialer struct{ options []grpc.DialOption }

// NewDialer reads RAY_AUTH_MODE, RAY_USE_TLS and the variables that go with them.
func NewDialer(getenv func(string) string) (*Dialer, error) {
	transport, err := transportOf(getenv)
	if err != nil {
		return nil, err
	}
	token, err := newToken(getenv)
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(new(numbers).intercept, new(renames).intercept, token.intercept),
		grpc.WithTransportCredentials(transport),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize)),
		grpc.WithInitialWindowSize(flowWindow),
		grpc.WithInitialConnWindowSize(flowWindow),
		// Ray hangs up on frequent pings. The time-out also drops a connection whose peer has vanished.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 5 * time.Minute, Timeout: callTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
	}
	return &Dialer{options}, nil
}

// Dial returns a connection to HOST:PORT, which its first call opens. The name is looked up on each attempt to connect.
func (d *Dialer) Dial(address string) (*grpc.ClientConn, error) {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" || strings.Contains(host, "/") {
		return nil, fmt.Errorf("%q is not HOST:PORT; give the address of the GCS, such as 127.0.0.1:6379", address)
	}
	return grpc.NewClient("passthrough:///"+address, d.options...)
}

func transportOf(getenv func(string) string) (credentials.TransportCredentials, error) {
	if !isOn(getenv("RAY_USE_TLS")) {
		return insecure.NewCredentials(), nil
	}
	certFile, keyFile, caFile := getenv("RAY_TLS_SERVER_CERT"), getenv("RAY_TLS_SERVER_KEY"), getenv("RAY_TLS_CA_CERT")
	if certFile == "" || keyFile == "" || caFile == "" {
		return nil, errors.New("RAY_USE_TLS needs RAY_TLS_SERVER_CERT, RAY_TLS_SERVER_KEY and RAY_TLS_CA_CERT")
	}
	// Ray's clients show the server's pair. It is read for each handshake, so that it can be renewed.
	loadPair := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("RAY_TLS_SERVER_CERT and RAY_TLS_SERVER_KEY: %w", err)
		}
		return &pair, nil
	}
	if _, err := loadPair(nil); err != nil {
		return nil, err
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("RAY_TLS_CA_CERT: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("RAY_TLS_CA_CERT: %s holds no PEM certificate", caFile)
	}
	return credentials.NewTLS(&tls.Config{RootCAs: roots, GetClientCertificate: loadPair, MinVersion: tls.VersionTLS12}), nil
}
