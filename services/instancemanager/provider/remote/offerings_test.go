package remote

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/providertest"
)

func (s *server) ListOfferings(_ context.Context, req *apiv1.ListOfferingsRequest) (*apiv1.ListOfferingsResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.flaw == "has no catalog":
		return nil, status.Error(codes.Unimplemented, "unknown service")
	case s.flaw == "is down", req.GetNodeConfigJson() != `{"image":"one"}`, req.GetType().GetAccepts() == nil:
		return nil, status.Error(codes.Unavailable, "try later")
	}
	size := func(cpus float64) map[string]float64 { return map[string]float64{"CPU": cpus} }
	offerings := map[string]*apiv1.Offering{
		"sold-out": {Resources: size(4), PricePerHour: new(0.5)},
		"cheap":    {Resources: size(8), PricePerHour: new(1.0), Zone: "b", Labels: map[string]string{"zone": "b"}},
		"reserved": {Resources: size(8), Market: apiv1.Offering_RESERVED, MaxWorkers: new(int64(1))},
		"huge":     {Resources: size(64), PricePerHour: new(0.1)},
		"bad":      {PricePerHour: new(math.NaN())},
	}
	if s.flaw == "guesses" {
		offerings["guessed"] = &apiv1.Offering{Resources: size(8), PricePerHour: new(2.0), PriceGuessed: true}
	}
	return &apiv1.ListOfferingsResponse{AllOrNothing: true, Offerings: offerings}, nil
}

func serveOfferings(t *testing.T, flaw string) (*server, providertest.Subject) {
	s, subject := serve(t, flaw)
	subject.File.Config.GetNodeTypes()["cpu"].Accepts = &apiv1.OfferingFilter{MaxCpus: new(8.0)}
	return s, subject
}

func TestOfferingsAreCheckedNarrowedAndKeptThroughAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, subject := serveOfferings(t, "")
		opened, _ := subject.Open()
		configure := func(flaw, offerings, warning string) *config.File {
			t.Helper()
			s.flaw = flaw
			file, err := opened.(provider.Configurer).Configure(t.Context(), subject.File)
			if err != nil {
				t.Fatal(err)
			}
			got := strings.Join(slices.Sorted(maps.Keys(file.Config.GetNodeTypes()["cpu"].GetOfferings())), " ")
			if got != offerings || !strings.Contains(fmt.Sprint(file.Warnings), warning) {
				t.Errorf("a server that %s gives %q and %v, want %q and %q", flaw, got, file.Warnings, offerings, warning)
			}
			return file
		}
		s.flaw = "is down"
		if _, err := opened.(provider.Configurer).Configure(t.Context(), subject.File); err == nil {
			t.Error("a type with no list yet was taken as written")
		}
		cpu := configure("", "cheap reserved sold-out", `not valid, such as "bad"`).Config.GetNodeTypes()["cpu"]
		if reserved := cpu.GetOfferings()["reserved"]; !cpu.GetAllOrNothing() || reserved.PricePerHour == nil || reserved.GetPricePerHour() != 0 {
			t.Errorf("the type is %v", cpu)
		}
		subject.File.Config.GetNodeTypes()["cpu"].Accepts.MaxPricePerHour = new(1.0)
		configure("guesses", "cheap reserved sold-out", "goes without guessed, since a guessed price")
		subject.File.Config.GetNodeTypes()["cpu"].Accepts.MinCpus = 8
		configure("is down", "cheap reserved", "keeps its last offerings")
		subject.File.Config.GetNodeTypes()["cpu"].Accepts.MinGpuMemory = 1
		configure("", "", "is never launched")
		if configure("has no catalog", "", "launched as written").Config.GetNodeTypes()["cpu"].GetOfferingsListed() {
			t.Error("a server with no catalog keeps the type from being launched")
		}
	})
}

func TestTheSuiteLaunchesTheCheapestOfferingInStock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, subject := serveOfferings(t, "")
		providertest.Test(t, subject)
		if sent := s.last; sent.GetOffering() != "cheap" || sent.GetType().GetResources()["CPU"] != 8 || sent.GetType().GetLabels()["zone"] != "b" ||
			!proto.Equal(sent.GetListing(), &apiv1.Offering{Market: apiv1.Offering_ON_DEMAND, Zone: "b"}) || s.wholeBatches == 0 {
			t.Errorf("the last request was %v, and %d were for all or nothing", sent, s.wholeBatches)
		}
		s.flaw = "loses the offering"
		var found error
		if err := providertest.Run(t.Context(), subject, func(r providertest.Result) { found = r.Err }); err != nil || !strings.Contains(fmt.Sprint(found), `want "cheap"`) {
			t.Errorf("the suite found %v, and ended with %v", found, err)
		}
	})
}
