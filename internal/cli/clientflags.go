package cli

import (
	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/rpc"
	"github.com/tickscale/tickscale/internal/rpc/auth"
)

const defaultAddress = "127.0.0.1:7420"

// clientFlags say where a server is, and how to prove to it who calls.
type clientFlags struct {
	address     string
	credentials auth.Credentials
}

// addClientFlags adds --address and the flags for a caller's credentials.
func addClientFlags(cmd *cobra.Command) *clientFlags {
	f := &clientFlags{}
	addCredentialFlags(cmd, &f.credentials, "", "tickscale")
	cmd.Flags().StringVar(&f.address, "address", defaultAddress,
		"tickscale's `HOST:PORT`; with several, separated by commas, each call goes to one that is ready for it")
	return f
}

// addCredentialFlags adds a caller's credentials for one peer, with a prefix such as "provider-" before
// each flag's name.
func addCredentialFlags(cmd *cobra.Command, c *auth.Credentials, prefix, peer string) {
	flags := cmd.Flags()
	flags.StringVar(&c.Token, prefix+"token", "",
		"bearer `TOKEN` for "+peer+"; prefer the variable, since other users can see a command line")
	flags.StringVar(&c.TokenFile, prefix+"token-file", "", "`FILE` that holds the bearer token for "+peer)
	flags.BoolVar(&c.TLS, prefix+"tls", false, "call "+peer+" over TLS; implied by the other "+prefix+"tls flags")
	flags.StringVar(&c.CAFile, prefix+"tls-ca", "",
		"PEM `FILE` of the authorities that vouch for "+peer+", in place of the system's")
	flags.StringVar(&c.CertFile, prefix+"tls-cert", "", "PEM `FILE` of the client certificate to show to "+peer)
	flags.StringVar(&c.KeyFile, prefix+"tls-key", "", "PEM `FILE` of the client certificate's key")
	flags.StringVar(&c.ServerName, prefix+"tls-server-name", "",
		"`NAME` to expect in the certificate of "+peer+", in place of the address's host")
	cmd.MarkFlagsMutuallyExclusive(prefix+"token", prefix+"token-file")
}

// dial checks the flags and returns a connection, which is opened by its first call. The caller closes it.
func (f *clientFlags) dial() (*rpc.Conn, error) { return f.dialAt(f.address) }

// dialAt is dial for an address that comes from elsewhere.
func (f *clientFlags) dialAt(address string) (*rpc.Conn, error) {
	conn, err := rpc.Dial(address, f.credentials)
	return conn, badInput(err)
}
