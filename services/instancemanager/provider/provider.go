// Package provider is the contract between the instance-manager and whatever makes machines.
//
// A provider keeps nothing that it cannot find again after a crash. Every call may be repeated, also by a second
// process and at the same time, and every call has a deadline. No error, failure or warning may hold a secret.
// Package providertest checks the contract.
package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Provider creates and destroys machines. It may also be Capable, and a Preparer, Configurer, Scaler or Runner.
type Provider interface {
	// Launch starts at most one machine for each key, however often it is called, and also once that machine has ended.
	// An *Error answers every key with its class. After any other error the outcome is unknown.
	Launch(ctx context.Context, cluster Cluster, call Call) (Outcome, error)
	// Terminate begins to end machines, and returns the cause for each that it could not.
	// A machine that is gone counts as ended. One that is not a worker of this cluster is never touched.
	Terminate(ctx context.Context, cluster Cluster, machineIDs []string) (failed map[string]error, err error)
	// List returns all of the cluster's workers or an error, never a part. It changes nothing: a dry run calls it too.
	List(ctx context.Context, cluster Cluster) (Listing, error)
}

// Preparer is a Provider with choices, such as a subnet, that a repeated call must not make anew.
type Preparer interface {
	// Prepare returns the parameters of a first call, which are stored and shown. It does no I/O.
	// It is called only after a List has succeeded, so it may use what that found.
	Prepare(cluster Cluster, nodeType string) map[string]string
}

// OfferingPreparer is a Preparer whose types may have offerings. For a call that buys one, it is asked instead.
type OfferingPreparer interface {
	PrepareOffering(cluster Cluster, nodeType, offering string) map[string]string
}

// Batcher is a Provider that states Capabilities.MaxBatch alone.
type Batcher interface {
	MaxBatch() int
}

// Configurer is a Provider that completes the config, with resources, prices or offerings for example.
type Configurer interface {
	// Configure returns a completed copy of file. It is called for each new config, and every ten minutes.
	// After an error the last good config stays, and the call is repeated. A dry run calls it too.
	Configure(ctx context.Context, file *config.File) (*config.File, error)
}

// Scaler is a Provider that can only set how many machines a type has, so its machines have no keys.
// It derives that number from Cluster.Ledger, which makes a repeated call harmless.
type Scaler interface {
	// Scale undoes what other writers did to those numbers, and returns a failure for each requested key that it
	// has given up on. It is called after each list, unless nothing may change.
	Scale(ctx context.Context, cluster Cluster) ([]*apiv1.LaunchResult, error)
}

// Runner is a Provider with work between calls.
type Runner interface {
	// Run works until ctx ends, and leaves the machines running. A dry run never calls it.
	Run(ctx context.Context)
}

// Cluster is what every call is told. It must not be changed.
type Cluster struct {
	// File is the config in force. Launch gets the one that its first attempt had.
	// Until a good config has been read, Terminate and List get one that holds only Config.
	File *config.File
	// Ledger is set only for a Scaler. It shows the keys of the Launch, or the machines of the Terminate,
	// that it comes with.
	Ledger *Ledger
	// Expected is set only for List. It has the ids of the machines that the ledger counts on. One of them that has
	// ended may be listed as TERMINATING, with the cause. It is then no longer expected.
	Expected *MachineIDs
}

// MachineIDs is a list of machines. It is held by pointer, so that a Cluster can be compared.
type MachineIDs struct{ IDs []string }

// All returns the ids. A nil list has none.
func (m *MachineIDs) All() []string {
	if m == nil {
		return nil
	}
	return m.IDs
}

// Name is the cluster's name.
func (c Cluster) Name() string { return c.File.Config.GetClusterName() }

// Ledger is what should exist at one tick.
type Ledger struct {
	// ID names the ledger. Ticks compare only within one.
	ID   string
	Tick uint64
	// Requested has, by node type and oldest first, the instances that wait for a machine.
	Requested map[string][]Request
	// Kept has the node type of each machine that should stay.
	Kept map[string]string
	// Ending has the machines that should go.
	Ending map[string]bool
}

// Request is an instance that waits for a machine.
type Request struct {
	Key    string
	Waited time.Duration
}

// Call is one batch of machines of one type. A repeat has the same values.
type Call struct {
	// ID has at most 40 letters, digits and hyphens, and serves as an idempotency token.
	ID string
	// Keys are Key(ID, 0), Key(ID, 1) and so on. With a group size of n, each n keys in a row are one group.
	Keys     []string
	NodeType string
	// Parameters come from Prepare, or from the Outcome of a refused call.
	Parameters map[string]string
	// Offering names the one to buy, if the type has offerings. The Cluster's file always lists it.
	Offering string
	// AllOrNothing asks for all the machines in one zone, or none. It is set only for a type whose config says that
	// the provider can do that.
	AllOrNothing bool
}

// Spec returns the call's node type, with the size and labels of its offering. It must not be changed.
func (c Call) Spec(cluster Cluster) *apiv1.NodeType {
	return policy.Offering{Type: c.NodeType, Name: c.Offering}.Spec(cluster.File.Config)
}

// NewCall returns the call with this id and so many keys.
func NewCall(id, nodeType string, size int, parameters map[string]string) Call {
	keys := make([]string, size)
	for i := range keys {
		keys[i] = Key(id, i)
	}
	return Call{ID: id, Keys: keys, NodeType: nodeType, Parameters: parameters}
}

// Key is the key at one place in a call.
func Key(callID string, index int) string { return policy.LaunchKey(callID, index) }

// Outcome is the answer to a Call.
type Outcome struct {
	// Results answer the keys, in any order. A key without a result has an unknown outcome.
	// A result with neither machine nor failure is accepted: its machine will show in a list.
	Results []*apiv1.LaunchResult
	// RetryParameters, if not empty, has the keys that failed with STOCK_OUT or ZONE tried again at once, in a new call
	// with these parameters. Without it their type rests.
	RetryParameters map[string]string
}

// Refuse answers every key of the call with the same failure.
func (c Call) Refuse(class apiv1.Failure_Class, message string) Outcome {
	failure := &apiv1.LaunchResult_Failure{Failure: &apiv1.Failure{Class: class, Message: message}}
	results := make([]*apiv1.LaunchResult, len(c.Keys))
	for i, key := range c.Keys {
		results[i] = &apiv1.LaunchResult{Key: key, Outcome: failure}
	}
	return Outcome{Results: results}
}

// Started is the result of a key that has a machine.
func Started(key string, machine *apiv1.Machine) *apiv1.LaunchResult {
	return &apiv1.LaunchResult{Key: key, Outcome: &apiv1.LaunchResult_Machine{Machine: machine}}
}

// Failed is the result of a key that has none, such as the UNFILLED rest of a batch.
func Failed(key string, class apiv1.Failure_Class, message string) *apiv1.LaunchResult {
	return &apiv1.LaunchResult{Key: key, Outcome: &apiv1.LaunchResult_Failure{Failure: &apiv1.Failure{Class: class, Message: message}}}
}

// Listing is the answer to List.
type Listing struct {
	// Machines are the workers that still exist. A new one may take Capabilities.ListLag to show.
	Machines []*apiv1.Machine
	// Warnings are shown by `status` until the next list.
	Warnings []*apiv1.Warning
}

// Error is an error whose class is known.
type Error struct {
	Class   apiv1.Failure_Class
	Message string
}

// Errorf returns an *Error.
func Errorf(class apiv1.Failure_Class, format string, args ...any) error {
	return &Error{Class: class, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// ClassOf is the class of an *Error, and UNKNOWN_OUTCOME for any other.
func ClassOf(err error) apiv1.Failure_Class {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return apiv1.Failure_UNKNOWN_OUTCOME
}

// Definite says whether a failure is final for its key, rather than a reason to repeat the call.
func Definite(f *apiv1.Failure) bool { return policy.Final(f.GetClass()) }
