package cli

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/services/statemanager/store"
	"github.com/tickscale/tickscale/services/statemanager/store/bolt"
	"github.com/tickscale/tickscale/services/statemanager/store/etcd"
)

// storeFlags choose where the ledger is kept: in the data directory, or in etcd.
type storeFlags struct {
	etcd                                    etcd.Options
	endpoints                               string
	caFile, certFile, keyFile, passwordFile string
}

func addStoreFlags(cmd *cobra.Command) *storeFlags {
	f, flags := &storeFlags{}, cmd.Flags()
	flags.StringVar(&f.endpoints, "etcd", "", "keep the ledger in etcd at these `ENDPOINTS` (HOST:PORT or URLs, separated by commas), not in the data directory")
	flags.StringVar(&f.etcd.Prefix, "etcd-prefix", etcd.DefaultPrefix, "`PREFIX` of this cluster's keys in etcd")
	flags.DurationVar(&f.etcd.Lease, "etcd-lease", etcd.DefaultLease, "how long a stand-by waits for a leader that has died")
	flags.BoolVar(&f.etcd.KeepHistory, "etcd-keep-history", false, "never compact etcd's history, for an etcd that is shared and compacts itself")
	flags.StringVar(&f.caFile, "etcd-ca", "", "PEM `FILE` of the authorities that vouch for etcd; implies TLS, as does an https endpoint")
	flags.StringVar(&f.certFile, "etcd-cert", "", "PEM `FILE` of the client certificate to show to etcd")
	flags.StringVar(&f.keyFile, "etcd-key", "", "PEM `FILE` of that certificate's key")
	flags.StringVar(&f.etcd.Username, "etcd-user", "", "`NAME` of the etcd user")
	flags.StringVar(&f.passwordFile, "etcd-password-file", "", "`FILE` that holds the etcd user's password")
	return f
}

// open opens the store. The caller closes it after the state-manager has stopped.
func (f *storeFlags) open(dataDir string, log *slog.Logger) (store.Store, io.Closer, error) {
	opts, err := f.etcdOptions(log)
	if err != nil {
		return nil, nil, err
	}
	if len(opts.Endpoints) == 0 {
		s, err := bolt.Open(dataDir)
		if err != nil {
			return nil, nil, err
		}
		return s, s, nil
	}
	s, err := etcd.Open(opts)
	if err != nil {
		return nil, nil, badInput(err)
	}
	return s, s, nil
}

func (f *storeFlags) etcdOptions(log *slog.Logger) (opts etcd.Options, err error) {
	opts = f.etcd
	opts.Log = log
	tlsFiles := f.caFile+f.certFile+f.keyFile != ""
	if f.endpoints == "" {
		if tlsFiles || opts.Username+f.passwordFile != "" || opts.Prefix != etcd.DefaultPrefix {
			return opts, badInputf("the --etcd-* flags need --etcd")
		}
		return opts, nil
	}
	secure := tlsFiles || strings.Contains(f.endpoints, "https://")
	for endpoint := range strings.SplitSeq(f.endpoints, ",") {
		endpoint = strings.TrimSuffix(strings.TrimSpace(endpoint), "/")
		if err := checkEtcdEndpoint(endpoint, secure); err != nil {
			return opts, err
		}
		opts.Endpoints = append(opts.Endpoints, endpoint)
	}
	if secure {
		if opts.TLS, err = f.tlsConfig(); err != nil {
			return opts, err
		}
	}
	opts.Password, err = f.password()
	return opts, err
}

func checkEtcdEndpoint(endpoint string, secure bool) error {
	if strings.Contains(endpoint, "@") { // not repeated, since it may hold a password
		return badInputf("--etcd takes no user in an endpoint; use --etcd-user and --etcd-password-file")
	}
	address, plain := strings.CutPrefix(endpoint, "http://")
	if plain && secure {
		return badInputf("--etcd: %s would not use TLS, which the other flags ask for", endpoint)
	}
	if _, port, err := net.SplitHostPort(strings.TrimPrefix(address, "https://")); err != nil || port == "" || strings.Contains(port, "/") {
		return badInputf("--etcd: %q is not HOST:PORT, http://HOST:PORT or https://HOST:PORT", endpoint)
	}
	return nil
}

func (f *storeFlags) password() (string, error) {
	if (f.etcd.Username == "") != (f.passwordFile == "") {
		return "", badInputf("--etcd-user and --etcd-password-file go together")
	}
	if f.passwordFile == "" {
		return "", nil
	}
	data, err := os.ReadFile(f.passwordFile)
	if err != nil {
		return "", badInputf("--etcd-password-file: %w", err)
	}
	password := strings.TrimRight(string(data), "\r\n")
	if password == "" {
		return "", badInputf("--etcd-password-file: %s is empty", f.passwordFile)
	}
	return password, nil
}

func (f *storeFlags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.caFile != "" {
		pem, err := os.ReadFile(f.caFile)
		if err != nil {
			return nil, badInputf("--etcd-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, badInputf("--etcd-ca: %s holds no PEM certificate", f.caFile)
		}
	}
	if (f.certFile == "") != (f.keyFile == "") {
		return nil, badInputf("--etcd-cert and --etcd-key go together")
	}
	if f.certFile != "" {
		// Read for each connection, so that a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
			return &certificate, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, badInputf("--etcd-cert %s and --etcd-key %s: %w", f.certFile, f.keyFile, err)
		}
	}
	return config, nil
}
