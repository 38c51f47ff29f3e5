package cli

import (
	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/services/statemanager/store/etcd"
)

func addStoreFlags(cmd *cobra.Command, o *app.StoreOptions) {
	flags := cmd.Flags()
	flags.StringVar(&o.Endpoints, "etcd", "",
		"keep the ledger in etcd at these `ENDPOINTS` (HOST:PORT or URLs, separated by commas), not in the data directory")
	flags.StringVar(&o.Etcd.Prefix, "etcd-prefix", etcd.DefaultPrefix, "`PREFIX` of this cluster's keys in etcd")
	flags.DurationVar(&o.Etcd.Lease, "etcd-lease", etcd.DefaultLease,
		"how long a stand-by waits for a leader that has died")
	flags.BoolVar(&o.Etcd.KeepHistory, "etcd-keep-history", false,
		"never compact etcd's history, for an etcd that is shared and compacts itself")
	flags.StringVar(&o.CAFile, "etcd-ca", "",
		"PEM `FILE` of the authorities that vouch for etcd; implies TLS, as does an https endpoint")
	flags.StringVar(&o.CertFile, "etcd-cert", "", "PEM `FILE` of the client certificate to show to etcd")
	flags.StringVar(&o.KeyFile, "etcd-key", "", "PEM `FILE` of that certificate's key")
	flags.StringVar(&o.Etcd.Username, "etcd-user", "", "`NAME` of the etcd user")
	flags.StringVar(&o.PasswordFile, "etcd-password-file", "", "`FILE` that holds the etcd user's password")
}
