package app

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/internal/textfile"
	"github.com/tickscale/tickscale/services/statemanager/store"
	"github.com/tickscale/tickscale/services/statemanager/store/bolt"
	"github.com/tickscale/tickscale/services/statemanager/store/etcd"
)

// StoreOptions choose where the ledger is kept: in etcd if there are endpoints, or else in the data directory.
type StoreOptions struct {
	// Endpoints are etcd's, separated by commas.
	Endpoints string
	// Etcd lacks the endpoints, the TLS config and the password, which are made from the other fields.
	Etcd                                    etcd.Options
	CAFile, CertFile, KeyFile, PasswordFile string
}

// open opens the store. The caller closes it after the state-manager has stopped.
func (o StoreOptions) open(dataDir string, log *slog.Logger) (store.Store, io.Closer, error) {
	if dataDir == "" && o.Endpoints == "" {
		return nil, nil, badInputf("the ledger needs a place: give --data-dir or --etcd")
	}
	if info, err := os.Stat(dataDir); err == nil && !info.IsDir() {
		return nil, nil, badInputf("--data-dir: %s is not a folder", dataDir)
	}
	opts, err := o.etcdOptions(log)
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
		return nil, nil, BadInput(err)
	}
	return s, s, nil
}

func (o StoreOptions) etcdOptions(log *slog.Logger) (opts etcd.Options, err error) {
	opts = o.Etcd
	opts.Log = log
	tlsFiles := o.CAFile+o.CertFile+o.KeyFile != ""
	if o.Endpoints == "" {
		if tlsFiles || opts.Username+o.PasswordFile != "" || opts.Prefix != etcd.DefaultPrefix {
			return opts, badInputf("the --etcd-* flags need --etcd")
		}
		return opts, nil
	}
	secure := tlsFiles || strings.Contains(o.Endpoints, "https://")
	for endpoint := range strings.SplitSeq(o.Endpoints, ",") {
		endpoint = strings.TrimSuffix(strings.TrimSpace(endpoint), "/")
		if err := checkEtcdEndpoint(endpoint, secure); err != nil {
			return opts, err
		}
		opts.Endpoints = append(opts.Endpoints, endpoint)
	}
	if secure {
		if opts.TLS, err = o.tlsConfig(); err != nil {
			return opts, err
		}
	}
	opts.Password, err = o.password()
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

func (o StoreOptions) password() (string, error) {
	if (o.Etcd.Username == "") != (o.PasswordFile == "") {
		return "", badInputf("--etcd-user and --etcd-password-file go together")
	}
	if o.PasswordFile == "" {
		return "", nil
	}
	data, err := os.ReadFile(o.PasswordFile)
	if err != nil {
		return "", badInputf("--etcd-password-file: %w", err)
	}
	password := strings.TrimRight(string(textfile.Decode(data)), "\r\n")
	if password == "" {
		return "", badInputf("--etcd-password-file: %s is empty", o.PasswordFile)
	}
	return password, nil
}

// tlsConfig names the flag in each error, in place of the loader's own word for the file.
func (o StoreOptions) tlsConfig() (*tls.Config, error) {
	config, err := auth.ClientTLS(o.CAFile)
	if err != nil {
		return nil, badInputf("--etcd-ca: %w", cmp.Or(errors.Unwrap(err), err))
	}
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, badInputf("--etcd-cert and --etcd-key go together")
	}
	if err := auth.AddClientCertificate(config, o.CertFile, o.KeyFile); err != nil {
		return nil, badInputf("--etcd-cert %s and --etcd-key %s: %w", o.CertFile, o.KeyFile, cmp.Or(errors.Unwrap(err), err))
	}
	return config, nil
}
