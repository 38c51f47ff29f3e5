package policy

import (
	"strconv"
	"strings"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// LaunchKey returns the key of the instance at one place in a call to the provider.
func LaunchKey(callID string, index int) string { return callID + "-" + strconv.Itoa(index) }

// KeyOf returns the key under which an instance was sent.
func KeyOf(instance *apiv1.Instance) string {
	return LaunchKey(instance.GetLaunch().GetId(), int(instance.GetLaunchIndex()))
}

// ParseLaunchKey undoes LaunchKey, and accepts nothing that LaunchKey could not have made.
func ParseLaunchKey(key string) (callID string, index int32, ok bool) {
	cut := strings.LastIndexByte(key, '-')
	n, err := strconv.ParseInt(key[cut+1:], 10, 32)
	if cut <= 0 || err != nil || LaunchKey(key[:cut], int(n)) != key {
		return "", 0, false
	}
	return key[:cut], int32(n), true
}

// Final says whether a failure of this class means that its key started nothing and never will. After any other,
// a class from a later release included, a machine may exist, and the same call is repeated.
func Final(class apiv1.Failure_Class) bool {
	switch class {
	case apiv1.Failure_STOCK_OUT, apiv1.Failure_ZONE, apiv1.Failure_QUOTA, apiv1.Failure_CONFIGURATION,
		apiv1.Failure_UNFILLED, apiv1.Failure_TIMED_OUT, apiv1.Failure_LOST, apiv1.Failure_INTERRUPTED:
		return true
	}
	return false
}
