package instancemanager

import (
	"fmt"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// patientAttempts is how long refusals wait for the rest of their call. A repeat carries every key, so a key
// that has been recorded as failed might yet start a machine.
const patientAttempts = 3

// answer is a provider's outcome, checked and sorted.
type answer struct {
	// started have a machine, refused never will, and open call for a repeat. Accepted keys are in none.
	started, refused, open []*apiv1.LaunchResult
	retryParameters        map[string]string
	// faults are breaches of the provider's contract.
	faults []string
}

// sortOutcome trusts nothing: a key with a missing, contradictory or broken result has an unknown outcome.
func sortOutcome(call provider.Call, outcome provider.Outcome, err error) answer {
	if err != nil {
		outcome = call.Refuse(provider.ClassOf(err), err.Error())
	}
	a := answer{retryParameters: outcome.RetryParameters}
	results := make(map[string][]*apiv1.LaunchResult, len(call.Keys))
	keysOfMachine := make(map[string]int, len(call.Keys))
	for _, r := range outcome.Results {
		results[r.GetKey()] = append(results[r.GetKey()], r)
		keysOfMachine[r.GetMachine().GetId()]++
	}
	for _, key := range call.Keys {
		switch found := results[key]; {
		case len(found) == 0:
			a.open = append(a.open, provider.Failed(key, apiv1.Failure_UNKNOWN_OUTCOME, "the provider's answer lacks this key"))
		case len(found) > 1:
			a.fault(key, fmt.Sprintf("key %s has %d results", key, len(found)))
		case found[0].GetMachine() != nil:
			a.addMachine(call, key, found[0].GetMachine(), keysOfMachine)
		case found[0].GetFailure() != nil:
			a.addFailure(key, found[0].GetFailure())
		}
		delete(results, key)
	}
	if len(results) > 0 {
		a.faults = append(a.faults, fmt.Sprintf("%d results are for keys that were not asked for", len(results)))
	}
	if !storable(a.retryParameters) {
		a.retryParameters = nil
		a.faults = append(a.faults, "the retry parameters are over 8 KiB or not UTF-8")
	}
	return a
}

func (a *answer) fault(key, what string) {
	a.faults = append(a.faults, what)
	a.open = append(a.open, provider.Failed(key, apiv1.Failure_UNKNOWN_OUTCOME, text(what)))
}

func (a *answer) addMachine(call provider.Call, key string, m *apiv1.Machine, keysOfMachine map[string]int) {
	switch {
	case !validID(m.GetId()):
		a.fault(key, fmt.Sprintf("the machine of key %s has no usable id", key))
	case keysOfMachine[m.GetId()] > 1:
		a.fault(key, fmt.Sprintf("machine %s answers several keys", m.GetId()))
	default:
		m = repaired(m)
		m.Key, m.NodeType = key, call.NodeType
		a.started = append(a.started, provider.Started(key, m))
	}
}

func (a *answer) addFailure(key string, f *apiv1.Failure) {
	if result := failedResult(key, f); provider.Definite(result.GetFailure()) {
		a.refused = append(a.refused, result)
	} else {
		a.open = append(a.open, result)
	}
}

// takeRetries removes and returns the refusals that another zone may serve. A group or a batch moves whole or not at all.
func (a *answer) takeRetries(call provider.Call, grouped bool) []*apiv1.LaunchResult {
	var retries, final []*apiv1.LaunchResult
	for _, r := range a.refused {
		if class := r.GetFailure().GetClass(); class == apiv1.Failure_STOCK_OUT || class == apiv1.Failure_ZONE {
			retries = append(retries, r)
		} else {
			final = append(final, r)
		}
	}
	if len(a.retryParameters) == 0 || grouped && len(retries) != len(call.Keys) {
		return nil
	}
	a.refused = final
	return retries
}
