package statemanager

import (
	"context"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/core"
)

// ledgerServer serves the API of tickscale's own services.
type ledgerServer struct {
	internalv1.UnimplementedLedgerServiceServer
	service *Service
}

func (s ledgerServer) SetConfig(ctx context.Context, req *internalv1.SetConfigRequest) (*internalv1.SetConfigResponse, error) {
	reply, err := s.service.step(ctx, core.SetConfig{SetConfigRequest: req})
	if err != nil {
		return nil, err
	}
	return &internalv1.SetConfigResponse{Tick: reply.Tick, ConfigDigest: reply.ConfigDigest}, nil
}

func (s ledgerServer) Commit(ctx context.Context, req *internalv1.CommitRequest) (*internalv1.CommitResponse, error) {
	reply, err := s.service.step(ctx, core.Commit{Tick: req.GetTick(), Plan: req.GetPlan(), Traceparent: sampledTraceparent(ctx)})
	if err != nil {
		return nil, err
	}
	return &internalv1.CommitResponse{NextTick: reply.OldestTick}, nil
}

func (s ledgerServer) Transition(ctx context.Context, req *internalv1.TransitionRequest) (*internalv1.TransitionResponse, error) {
	reply, err := s.service.step(ctx, core.Transition{Steps: req.GetSteps()})
	if err != nil {
		return nil, err
	}
	return &internalv1.TransitionResponse{Refusals: reply.Refusals, Tick: reply.Tick, SparedInstanceIds: reply.Spared}, nil
}

func (s ledgerServer) ReportMachines(ctx context.Context, req *internalv1.ReportMachinesRequest) (*internalv1.ReportMachinesResponse, error) {
	reply, err := s.service.step(ctx, core.Machines{ReportMachinesRequest: req})
	if err != nil {
		return nil, err
	}
	return &internalv1.ReportMachinesResponse{Tick: reply.Tick}, nil
}

func (s ledgerServer) Backup(ctx context.Context, _ *internalv1.BackupRequest) (*internalv1.BackupResponse, error) {
	reply, err := s.service.step(ctx, core.Backup{})
	if err != nil {
		return nil, err
	}
	return &internalv1.BackupResponse{Ledger: reply.Ledger}, nil
}

func (s ledgerServer) Restore(ctx context.Context, req *internalv1.RestoreRequest) (*internalv1.RestoreResponse, error) {
	reply, err := s.service.step(ctx, core.Restore{Ledger: req.GetLedger()})
	if err != nil {
		return nil, err
	}
	return &internalv1.RestoreResponse{Tick: reply.Tick, Restored: reply.Restored}, nil
}
