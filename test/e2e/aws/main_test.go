//go:build e2e

// Package aws runs the real SDK against moto, behind a proxy that adds what moto lacks.
// Nothing here reaches AWS: the SDK's endpoint and the workers' metadata address are the test's own servers.
package aws

import (
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_SESSION_TOKEN": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "NO_PROXY": "*", "no_proxy": "*",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	// Most cases wait out a rest or a boot, so more of them may run at once than there are cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// TestAWS runs every case on one moto, each with a cluster and a proxy of its own.
func TestAWS(t *testing.T) {
	emulator := startMoto(t)
	type testCase struct {
		name string
		run  func(*testing.T, *cloud)
	}
	// These run the provider in this process, which takes its endpoint from the environment.
	for _, tc := range []testCase{
		{"Conformance", testConformance},
		{"ErrorClasses", testErrorClasses},
		{"FailedPage", testFailedPage},
		{"Terminate", testTerminate},
		{"RepeatUnderNewConfig", testRepeatUnderNewConfig},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := emulator.newCloud(t, tc.name)
			t.Setenv("AWS_ENDPOINT_URL", c.url)
			tc.run(t, c)
		})
	}
	// These have a time to keep, so no other case may hold up moto meanwhile.
	for _, tc := range []testCase{{"SpotSoldOut", testSpotSoldOut}, {"SpotOverQuota", testSpotOverQuota}} {
		t.Run(tc.name, func(t *testing.T) { tc.run(t, emulator.newCloud(t, tc.name)) })
	}
	emulator.reset(t)
	for _, tc := range []testCase{
		{"RealWorkers", testRealWorkers},
		{"SwitchAndRollBack", testSwitchAndRollBack},
		{"StockOut", testStockOut},
		{"EqualTypes", testEqualTypes},
		{"LostReply", testLostReply},
		{"KillBeforeRecord", testKillBeforeRecord},
		{"PartialFill", testPartialFill},
		{"ConfigurationError", testConfigurationError},
		{"ReservationInLastSubnet", testReservationInLastSubnet},
		{"EndedAtLaunch", testEndedAtLaunch},
		{"Quota", testQuota},
		{"CheapestOffering", testCheapestOffering},
		{"PlanOffline", testPlanOffline},
		{"NoRightToPrices", testNoRightToPrices},
		{"ReservationGoesFirst", testReservationGoesFirst},
		{"GangInOneZone", testGangInOneZone},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			tc.run(t, emulator.newCloud(t, tc.name))
		})
	}
}
