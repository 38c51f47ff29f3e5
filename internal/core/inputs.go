package core

import (
	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Tick lets time pass and cuts the next snapshot. Traceparent, if set, is the trace context of the news that it shows.
type Tick struct{ Traceparent string }

// Report is a reporter's word, which has passed CheckReport. It is answered with MoreDemand: whether new work waits.
type Report struct{ *apiv1.ReportRequest }

// SetConfig replaces the config, or notes that the file was rejected. It is answered with the ConfigDigest in force.
type SetConfig struct{ *internalv1.SetConfigRequest }

// Commit applies the plan that was made from a tick. It is answered with the OldestTick that the next plan may use.
type Commit struct {
	Tick        uint64
	Plan        *apiv1.Plan
	Traceparent string
}

// Transition applies the instance-manager's steps in order. It is answered with Refusals, which has for each step why
// it was refused or "", and with the instances that a claim to terminate must leave Spared.
type Transition struct{ Steps []*internalv1.Step }

// Machines is one list of the provider's, by which machines are bound, adopted and forgotten.
type Machines struct {
	*internalv1.ReportMachinesRequest
}

// Pause stops or resumes all launches and terminations.
type Pause struct{ *apiv1.PauseRequest }

// Protect keeps nodes from being ended, or lifts that.
type Protect struct{ *apiv1.ProtectRequest }

// Retire marks nodes, and the rest of their groups, to be drained and ended as the disruption budget allows.
// It is answered with those Nodes.
type Retire struct{ *apiv1.RetireRequest }

// Backup is answered with the whole Ledger.
type Backup struct{}

// Restore merges a backup into the ledger. It is answered with how many instances were Restored.
type Restore struct{ Ledger *internalv1.Ledger }
