// Command provider is a small `remote` provider, to copy for another cloud. See docs/providers.md.
//
// This file keeps the Provider API's contract. The parts to replace are cloud.go and, if you want offerings,
// catalog.go. Its machines are processes that run the command on its own command line:
//
//	go run ./examples/provider sleep 600
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"google.golang.org/grpc"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

type server struct {
	apiv1.UnimplementedProviderServiceServer
	cloud *cloud
}

// Launch answers each key. The cloud takes the key as its idempotency token, so a repeated call starts nothing.
func (s *server) Launch(_ context.Context, req *apiv1.LaunchRequest) (*apiv1.LaunchResponse, error) {
	resp := &apiv1.LaunchResponse{}
	for _, key := range req.GetKeys() {
		result := &apiv1.LaunchResult{Key: key}
		if machine, err := s.cloud.create(key, req); err == nil {
			result.Outcome = &apiv1.LaunchResult_Machine{Machine: machine}
		} else {
			// This cloud's refusals are definite. After a time-out, or any error that leaves doubt, answer UNKNOWN_OUTCOME.
			result.Outcome = &apiv1.LaunchResult_Failure{Failure: &apiv1.Failure{Class: apiv1.Failure_CONFIGURATION, Message: err.Error()}}
		}
		resp.Results = append(resp.Results, result)
	}
	return resp, nil
}

// Terminate takes an id that it does not know as ended.
func (s *server) Terminate(_ context.Context, req *apiv1.TerminateRequest) (*apiv1.TerminateResponse, error) {
	for _, id := range req.GetMachineIds() {
		s.cloud.destroy(req.GetClusterName(), id)
	}
	return &apiv1.TerminateResponse{}, nil
}

// List returns every machine of the cluster.
func (s *server) List(_ context.Context, req *apiv1.ListRequest) (*apiv1.ListResponse, error) {
	return &apiv1.ListResponse{Machines: s.cloud.list(req.GetClusterName())}, nil
}

func main() {
	listen := flag.String("listen", "127.0.0.1:7440", "HOST:PORT to serve on; there is no authentication, so keep it on loopback")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: provider [-listen HOST:PORT] COMMAND [ARGUMENT...]")
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cloud := newCloud(ctx, flag.Args())
	defer cloud.running.Wait()

	grpcServer := grpc.NewServer()
	apiv1.RegisterProviderServiceServer(grpcServer, &server{cloud: cloud})
	apiv1.RegisterCatalogServiceServer(grpcServer, catalog{})
	context.AfterFunc(ctx, grpcServer.GracefulStop)
	log.Print("serving on ", listener.Addr())
	if err := grpcServer.Serve(listener); err != nil {
		log.Print(err)
		stop()
	}
}
