package adapter

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/adapter/internal/python"
)

// knownCodes are GCP's and Azure's. They are looked for in the text, since Ray's providers pass them on in many
// wrappings. The first match counts.
var knownCodes = []struct {
	class apiv1.Failure_Class
	codes *regexp.Regexp
}{
	{apiv1.Failure_THROTTLED, regexp.MustCompile(`\b(rateLimitExceeded|RATE_LIMIT_EXCEEDED|RESOURCE_OPERATION_RATE_EXCEEDED)\b`)},
	{apiv1.Failure_STOCK_OUT, regexp.MustCompile(`RESOURCE_POOL_EXHAUSTED|\b(INSUFFICIENT_CAPACITY|insufficientCapacity|UNSUPPORTED_OPERATION)\b`)},
	{apiv1.Failure_STOCK_OUT, regexp.MustCompile(`\b((Zonal)?AllocationFailed|Overconstrained(Zonal)?AllocationRequest|SkuNotAvailable)\b`)},
	{apiv1.Failure_ZONE, regexp.MustCompile(`IP_SPACE_EXHAUSTED|\bSubnetIsFull\b`)},
	{apiv1.Failure_QUOTA, regexp.MustCompile(`QUOTA|\b([qQ]uotaExceeded|QuotaFailure|Cores quota|LowPriorityCores)\b`)},
	// A TPU's operation has only a number.
	{apiv1.Failure_STOCK_OUT, regexp.MustCompile(`^\{'code': [89],`)},
	{apiv1.Failure_CONFIGURATION, regexp.MustCompile(`\b(PERMISSIONS_ERROR|CONDITION_NOT_MET|AuthorizationFailed|InvalidParameter)\b`)},
}

// classify gives a failed create its class. ec2Class knows EC2's codes, which Ray passes on by themselves.
func classify(err error, ec2Class func(code string) apiv1.Failure_Class) error {
	raised, ok := errors.AsType[*python.Error](err)
	switch {
	case !ok:
		return err
	case !raised.Sent:
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	return &provider.Error{Class: classOf(raised, ec2Class), Message: raised.Message}
}

func classOf(raised *python.Error, ec2Class func(string) apiv1.Failure_Class) apiv1.Failure_Class {
	if class := ec2Class(raised.Code); class != apiv1.Failure_UNSPECIFIED {
		return class
	}
	if raised.Status == http.StatusTooManyRequests {
		return apiv1.Failure_THROTTLED
	}
	for _, known := range knownCodes {
		if known.codes.MatchString(raised.Message) {
			return known.class
		}
	}
	if raised.Status/100 == 4 && raised.Status != http.StatusRequestTimeout {
		return apiv1.Failure_CONFIGURATION
	}
	return apiv1.Failure_UNKNOWN_OUTCOME
}
