package raybridge

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/services/raybridge/internal/gcs"
	"github.com/tickscale/tickscale/services/raybridge/internal/view"
)

// toldKey lists the news that drivers have had, so that a second or a restarted bridge does not repeat it.
var toldKey = gcs.Key{Namespace: ownNamespace, Name: "told_drivers"}

// tellDrivers prints what is new in every driver, as Ray's own autoscaler does.
func (u *upkeep) tellDrivers(ctx context.Context, seen *pollResult) error {
	news, keys := u.herald.Look(u.snapshot)
	if slices.Equal(keys, u.told) {
		return nil
	}
	stored, err := u.gcs.Get(ctx, toldKey)
	if err != nil {
		return err
	}
	var lines []string
	for _, item := range news {
		if !slices.Contains(u.told, item.Key) && !strings.Contains(stored, item.Key) {
			lines = append(lines, u.driverLine(item.Text))
		}
	}
	if len(lines) > 0 {
		if err := u.gcs.TellDrivers(ctx, seen.reading.HeadAddress(), lines); err != nil {
			return err
		}
	}
	u.told = keys
	return u.gcs.Put(ctx, toldKey, strings.Join(keys, " "))
}

// driverLine takes the form that drivers expect of this head's autoscaler. They drop any other, or print a traceback.
func (u *upkeep) driverLine(text string) string {
	if u.v1Drivers {
		return ":event_summary:" + text
	}
	line, _ := json.Marshal(map[string]string{"message": text, "severity": "INFO"}) // it cannot fail
	return string(line)
}

// storeConfig tells Ray's libraries what the cluster can grow to.
func (u *upkeep) storeConfig(ctx context.Context, seen *pollResult) error {
	if u.snapshot.GetConfig() == nil || time.Since(u.configAt) < checkPeriod {
		return nil
	}
	u.configAt = time.Now()
	config := view.ClusterConfig(u.snapshot, seen.reading)
	if proto.Equal(config, u.config) {
		return nil
	}
	// An older Ray has no such call, and no library that would read it.
	if err := u.gcs.ReportConfig(ctx, config); err != nil && status.Code(err) != codes.Unimplemented {
		return err
	}
	u.config = config
	return nil
}
