package adapter

import (
	"testing"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/adapter/internal/python"
)

func TestClassify(t *testing.T) {
	ec2 := func(code string) apiv1.Failure_Class {
		return map[string]apiv1.Failure_Class{"InsufficientInstanceCapacity": apiv1.Failure_STOCK_OUT}[code]
	}
	for _, tc := range []struct {
		raised python.Error
		want   string
	}{
		{python.Error{Message: "{'errors': [{'code': 'ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS'}]}"}, "STOCK_OUT"},
		{python.Error{Message: "{'errors': [{'code': 'QUOTA_EXCEEDED', 'message': \"Quota 'CPUS' exceeded.\"}]}"}, "QUOTA"},
		{python.Error{Message: "HttpError: [{'reason': 'quotaExceeded'}]", Status: 403}, "QUOTA"},
		{python.Error{Message: "HttpError: [{'reason': 'rateLimitExceeded'}]", Status: 403}, "THROTTLED"},
		{python.Error{Message: "HttpError: [{'reason': 'forbidden'}]", Status: 403}, "CONFIGURATION"},
		{python.Error{Message: "{'code': 8, 'message': 'There is no more capacity in the zone'}"}, "STOCK_OUT"},
		{python.Error{Message: "HttpResponseError: (DeploymentFailed) Exception Details: (ZonalAllocationFailed)", Status: 200}, "STOCK_OUT"},
		{python.Error{Message: "HttpResponseError: (InvalidTemplateDeployment) (SkuNotAvailable)", Status: 400}, "STOCK_OUT"},
		{python.Error{Message: "HttpResponseError: (OperationNotAllowed) exceeding approved standardNCFamily Cores quota", Status: 409}, "QUOTA"},
		{python.Error{Message: "HttpResponseError: (OperationNotAllowed) LowPriorityCores", Status: 429}, "THROTTLED"},
		{python.Error{Message: "NodeLaunchException", Code: "InsufficientInstanceCapacity", Status: 500}, "STOCK_OUT"},
		{python.Error{Message: "HttpError: backendError", Status: 503}, unknown},
		{python.Error{Message: "TimeoutError: timed out"}, unknown},
	} {
		tc.raised.Sent = true
		if got := provider.ClassOf(classify(&tc.raised, ec2)).String(); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.raised.Message, got, tc.want)
		}
	}
}
