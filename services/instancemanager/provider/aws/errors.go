package aws

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/smithy-go"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// The codes of the quotas on vCPUs.
const (
	codeOnDemandQuota = "VcpuLimitExceeded"
	codeSpotQuota     = "MaxSpotInstanceCountExceeded"
)

var classes = map[string]apiv1.Failure_Class{
	"UnfulfillableCapacity":       apiv1.Failure_STOCK_OUT,
	"ReservationCapacityExceeded": apiv1.Failure_STOCK_OUT,
	"SpotMaxPriceTooLow":          apiv1.Failure_STOCK_OUT,

	"Unsupported":                       apiv1.Failure_ZONE,
	"InsufficientFreeAddressesInSubnet": apiv1.Failure_ZONE,
	"VolumeTypeNotAvailableInZone":      apiv1.Failure_ZONE,
	"ZonesMismatched":                   apiv1.Failure_ZONE,

	codeOnDemandQuota:       apiv1.Failure_QUOTA,
	codeSpotQuota:           apiv1.Failure_QUOTA,
	"InstanceLimitExceeded": apiv1.Failure_QUOTA,
	"ResourceCountExceeded": apiv1.Failure_QUOTA,
	"VolumeLimitExceeded":   apiv1.Failure_QUOTA,

	"RequestLimitExceeded":  apiv1.Failure_THROTTLED,
	"EC2ThrottledException": apiv1.Failure_THROTTLED,
	"Throttling":            apiv1.Failure_THROTTLED,
	"ThrottlingException":   apiv1.Failure_THROTTLED,

	"InternalError": apiv1.Failure_UNKNOWN_OUTCOME,
	"Unavailable":   apiv1.Failure_UNKNOWN_OUTCOME,
	"UnknownError":  apiv1.Failure_UNKNOWN_OUTCOME, // the SDK's name for a reply that is not EC2's, such as a gateway's
}

// classify sorts an error of the SDK's, and keeps EC2's own words. The code decides before the HTTP status,
// since a stock-out comes with 500.
func classify(err error) *provider.Error {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return &provider.Error{Class: apiv1.Failure_UNKNOWN_OUTCOME, Message: err.Error()}
	}
	class, known := classOf(refusal.ErrorCode())
	if !known {
		class = apiv1.Failure_UNKNOWN_OUTCOME
		var reply interface{ HTTPStatusCode() int }
		if errors.As(err, &reply) && isRefusal(reply.HTTPStatusCode()) {
			class = apiv1.Failure_CONFIGURATION
		}
	}
	return &provider.Error{Class: class, Message: refusal.ErrorCode() + ": " + refusal.ErrorMessage()}
}

func classOf(code string) (class apiv1.Failure_Class, known bool) {
	// EC2 has such a code for instances, hosts, reservations, volumes and Outposts.
	if strings.HasPrefix(code, "Insufficient") && strings.Contains(code, "Capacity") {
		return apiv1.Failure_STOCK_OUT, true
	}
	class, known = classes[code]
	return class, known
}

// isDenial is true for a refusal of the caller or the account, which every subnet would repeat.
func isDenial(err error) bool {
	codes := []string{"UnauthorizedOperation", "AuthFailure", "Blocked", "OptInRequired", "PendingVerification", "RequestExpired"}
	return slices.ContainsFunc(codes, func(code string) bool { return hasCode(err, code) })
}

// isRefusal is true for a status that says the request was understood and not carried out.
func isRefusal(status int) bool {
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

func hasCode(err error, prefix string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && strings.HasPrefix(refusal.ErrorCode(), prefix)
}
