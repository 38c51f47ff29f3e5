package cli

import (
	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/rpc/auth"
)

const defaultHTTPAddress = "127.0.0.1:7421"

// serverFlags say where a process listens, and who may call it.
type serverFlags struct {
	listen, http string
	security     auth.Security
	log          logFlags
}

func addServerFlags(cmd *cobra.Command, listen, http string) *serverFlags {
	f := &serverFlags{log: addLogFlags(cmd)}
	flags, s := cmd.Flags(), &f.security
	flags.StringVar(&f.listen, "listen", listen, "`HOST:PORT` to serve gRPC on")
	flags.StringVar(&f.http, "http", http,
		"`HOST:PORT` to serve /metrics, /healthz, /readyz and any status page on; empty for none")
	flags.StringVar(&s.AccessFile, "access-file", "", "`FILE` that grants rights to tokens and client certificates")
	flags.BoolVar(&s.AnonymousRead, "anonymous-read", false,
		"let callers without a token read, whatever the access file says")
	flags.StringVar(&s.CertFile, "server-cert", "",
		"PEM `FILE` of the server's certificate; turns on TLS for gRPC and HTTP")
	flags.StringVar(&s.KeyFile, "server-key", "", "PEM `FILE` of the server certificate's key")
	flags.StringVar(&s.ClientCAFile, "client-ca", "",
		"PEM `FILE` of authorities; every caller must show a certificate from one")
	flags.BoolVar(&s.Insecure, "insecure", false, "allow listening beyond loopback without credentials")
	return f
}

// run runs a process with the services that wire adds, until the command's context ends.
func (f *serverFlags) run(cmd *cobra.Command, name string, wire func(*app.Process) error) error {
	return app.Run(cmd.Context(), app.ProcessOptions{
		Name: name, Version: cmd.Root().Version,
		Listen: f.listen, HTTP: f.http, Security: f.security, Log: f.log.logger(cmd),
	}, wire)
}

func addDataDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "data-dir", "tickscale-data", "`DIR` for what must outlive a restart")
	_ = cmd.MarkFlagDirname("data-dir") // fails only for a flag that is missing
}

func addDryRunFlag(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false,
		"show decisions and apply none; write nothing to Ray, the cloud or the store")
}
