package aws

import (
	"strings"
	"unicode"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
)

// quotaFamilies has the vCPU quotas other than the standard one, by the letters with which an instance type begins.
var quotaFamilies = map[string]string{
	"dl": "DL", "f": "F", "g": "G and VT", "gr": "G and VT", "vt": "G and VT", "hpc": "HPC", "inf": "Inf", "p": "P",
	"trn": "Trn", "u": "High Memory", "x": "X",
}

// quotaOf names the vCPU quota that a launch counts against. A reservation was counted when it was made.
func quotaOf(instanceType string, market apiv1.Offering_Market) string {
	if market == apiv1.Offering_RESERVED {
		return ""
	}
	generation := strings.TrimLeftFunc(instanceType, unicode.IsLetter)
	family, special := quotaFamilies[strings.TrimSuffix(instanceType, generation)]
	switch {
	case !special:
		family = "Standard"
	case family == "P" && market == apiv1.Offering_SPOT && generation >= "5":
		family += generation[:1] // AWS lists spot P5 apart from P2 to P4; to part a quota wrongly costs one call
	}
	return config.MarketName(market) + " " + family
}

// sharingQuota returns the other types without offerings that count against the same vCPU quota as a call.
// Offerings name their quota themselves.
func sharingQuota(file *config.File, call provider.Call) (names []string) {
	asWritten := func(name string) string {
		node, err := readNodeConfig(file, name)
		if err != nil {
			return ""
		}
		return quotaOf(string(node.InstanceType), node.market())
	}
	quota := asWritten(call.NodeType)
	if call.Offering != "" {
		quota = listingOf(file, call).GetQuota()
	}
	for _, name := range userdata.Launchable(file) {
		if quota != "" && name != call.NodeType && !policy.HasOfferings(file.Config.GetNodeTypes()[name]) && asWritten(name) == quota {
			names = append(names, name)
		}
	}
	return names
}
