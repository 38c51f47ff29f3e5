package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tickscale/tickscale/internal/rpc"
)

func newHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Check that a server is alive, or ready",
		Long: `Health exits with 0 if every server at --address is alive, and with 1 if one is not. It is meant for container probes.
A stand-by state-manager is alive, but not ready.`,
		Args: cobra.NoArgs,
	}
	remote, output := addClientFlags(cmd), addOutputFlag(cmd)
	cmd.Flags().Lookup("address").Usage = "`HOST:PORT` of the server, or of several separated by commas"
	ready := cmd.Flags().Bool("ready", false, "ask whether all of the server's services are ready")
	name := cmd.Flags().String("service", "",
		"ask whether the gRPC service of this `NAME` is ready, such as tickscale.v1.StateService")
	timeout := cmd.Flags().Duration("timeout", 5*time.Second, "how long to wait for each answer")
	cmd.MarkFlagsMutuallyExclusive("ready", "service")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *timeout <= 0 {
			return badInputf("--timeout must be more than 0")
		}
		if *ready {
			*name = rpc.Ready
		}
		for address := range strings.SplitSeq(remote.address, ",") {
			if err := checkHealth(cmd.Context(), remote, address, *name, *timeout); err != nil {
				return err
			}
		}
		if output.isJSON() {
			return printJSON(cmd.OutOrStdout(), &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_SERVING})
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "ok")
		return err
	}
	return cmd
}

func checkHealth(ctx context.Context, remote *clientFlags, address, service string, timeout time.Duration) error {
	conn, err := remote.dialAt(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{Service: service})
	if err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	if response.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		return fmt.Errorf("%s is %v", address, response.GetStatus())
	}
	return nil
}
