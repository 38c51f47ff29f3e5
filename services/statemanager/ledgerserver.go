package statemanager

import (
	"context"
	"time"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/cluster"
)

// ledgerServer serves the API of tickscale's own services.
type ledgerServer struct {
	internalv1.UnimplementedLedgerServiceServer
	service *Service
}

func (s ledgerServer) SetConfig(ctx context.Context, req *internalv1.SetConfigRequest) (*internalv1.SetConfigResponse, error) {
	var digest string
	tick, err := s.service.change(ctx, func(c *cluster.Cluster, now time.Time) (err error) {
		digest, err = c.SetConfig(now, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &internalv1.SetConfigResponse{Tick: tick, ConfigDigest: digest}, nil
}

func (s ledgerServer) Commit(ctx context.Context, req *internalv1.CommitRequest) (*internalv1.CommitResponse, error) {
	var next uint64
	_, err := s.service.change(ctx, func(c *cluster.Cluster, now time.Time) (err error) {
		next, err = c.Commit(now, req.GetTick(), req.GetPlan(), sampledTraceparent(ctx))
		return err
	})
	if err != nil {
		return nil, err
	}
	return &internalv1.CommitResponse{NextTick: next}, nil
}

func (s ledgerServer) Transition(ctx context.Context, req *internalv1.TransitionRequest) (*internalv1.TransitionResponse, error) {
	var refusals []string
	tick, err := s.service.change(ctx, func(c *cluster.Cluster, now time.Time) error {
		refusals = c.Transition(now, req.GetSteps())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &internalv1.TransitionResponse{Refusals: refusals, Tick: tick}, nil
}

func (s ledgerServer) ReportMachines(ctx context.Context, req *internalv1.ReportMachinesRequest) (*internalv1.ReportMachinesResponse, error) {
	tick, err := s.service.change(ctx, func(c *cluster.Cluster, now time.Time) error {
		c.ReportMachines(now, req)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &internalv1.ReportMachinesResponse{Tick: tick}, nil
}

func (s ledgerServer) Backup(ctx context.Context, _ *internalv1.BackupRequest) (*internalv1.BackupResponse, error) {
	var ledger *internalv1.Ledger
	_, err := s.service.change(ctx, func(c *cluster.Cluster, _ time.Time) (err error) {
		ledger, err = c.Backup()
		return err
	})
	if err != nil {
		return nil, err
	}
	return &internalv1.BackupResponse{Ledger: ledger}, nil
}

func (s ledgerServer) Restore(ctx context.Context, req *internalv1.RestoreRequest) (*internalv1.RestoreResponse, error) {
	var restored int64
	tick, err := s.service.change(ctx, func(c *cluster.Cluster, now time.Time) (err error) {
		restored, err = c.Restore(now, req.GetLedger())
		return err
	})
	if err != nil {
		return nil, err
	}
	return &internalv1.RestoreResponse{Tick: tick, Restored: restored}, nil
}
