package config

import (
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/config/tree"
	"github.com/tickscale/tickscale/internal/policy/schedule"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// PriceFromConfig is the `price_source` of a price that the file gives.
const PriceFromConfig = "config"

// Our own keys, which Ray lacks.
var (
	clusterSettings = []string{"max_price_per_hour", "headroom", "schedules", "max_busy_draining", "replace_drifted", "timeouts", "consolidation"}
	typeSettings    = []string{"price_per_hour", "priority", "group_size", "offerings", "max_spot_share"}
	sectionKeys     = append([]string{"node_types", "max_workers", "upscaling_speed", "adapter"}, clusterSettings...)
	timeoutKeys     = []string{"request", "join", "drain_answer", "drain", "terminate", "unschedulable", "quota"}
	scheduleKeys    = []string{"name", "cron", "time_zone", "duration", "min_workers", "headroom", "max_price_per_hour"}
	headroomKeys    = []string{"resources", "count", "selector"}
)

// readSection reads metadata.tickscale, or a manifest's annotation. It needs the node types to be known.
func (r *reader) readSection(section field) {
	config := r.file.Config
	section.warnOfUnknownKeys(sectionKeys)
	if limit := section.get("max_workers"); limit.present() {
		r.overrideCap(limit)
	}
	if speed := section.get("upscaling_speed"); speed.present() {
		config.UpscalingSpeed = upscalingSpeed(speed)
	}
	r.readClusterSettings(section)
	for _, nodeType := range section.get("node_types").atMost(maxNodeTypes).entries() {
		if r.knowsType(nodeType) {
			warnOfMisplacedFilter(nodeType)
			known := slices.Concat(typeSettings, filterKeys)
			if r.file.Provider.Type == providerLocal {
				known = slices.Concat(known, hostSettings)
				r.readHostSettings(nodeType)
			}
			nodeType.warnOfUnknownKeys(known)
			r.readTypeSettings(nodeType)
		}
	}
	r.checkSpotShares()
}

// overrideCap only warns of minimums that do not fit, since Ray accepts the file.
func (r *reader) overrideCap(limit field) {
	config := r.file.Config
	config.MaxWorkers = new(limit.workerCap())
	var minimum int64
	for _, nodeType := range config.GetNodeTypes() {
		minimum += nodeType.GetMinWorkers()
	}
	if minimum > config.GetMaxWorkers() {
		limit.warnf("is below the sum of the node types' minimums, %d, and wins: raise this, or lower those", minimum)
	}
}

// knowsType reports whether a field's key names a node type, and warns if not.
func (r *reader) knowsType(f field) bool {
	types := r.file.Config.GetNodeTypes()
	if types[f.key] == nil && len(r.file.Warnings) < maxWarnings {
		f.warnf("there is no such node type, so this is ignored%s", suggestion(f.key, slices.Sorted(maps.Keys(types))))
	}
	return types[f.key] != nil
}

// warnOfMisplacedSettings looks for our keys in a free-form map, where nothing reads them.
func warnOfMisplacedSettings(f field) {
	for _, key := range []string{"price_per_hour", "max_price_per_hour", "headroom", "max_busy_draining", "replace_drifted", "node_types", "consolidation", "offerings", "max_spot_share"} {
		if setting := f.get(key); setting.present() {
			setting.warnf("tickscale does not read this key here: move it under metadata.tickscale (docs/configuration.md)")
		}
	}
}

func (r *reader) readTypeSettings(f field) {
	nodeType := r.file.Config.GetNodeTypes()[f.key]
	if nodeType == nil {
		return
	}
	if price := f.get("price_per_hour"); price.present() {
		nodeType.PricePerHour, nodeType.PriceSource = new(price.number(maxPrice)), PriceFromConfig
	}
	r.readOfferings(nodeType, f)
	if priority := f.get("priority"); priority.present() {
		n := priority.signed()
		if n != math.Trunc(n) || math.Abs(n) > maxCount {
			priority.failf("must be a whole number, of at most 12 digits")
			return
		}
		nodeType.Priority = int64(n)
	}
	if size := f.get("group_size"); size.present() {
		r.readGroupSize(nodeType, size)
	}
}

func (r *reader) readGroupSize(nodeType *apiv1.NodeType, f field) {
	size := f.count(maxGroupSize)
	switch {
	case r.file.Kind != "":
		f.warnf("is ignored on KubeRay: set the group's numOfHosts")
		return
	case size == 0:
		f.failf("must be at least 1")
	case nodeType.GetMaxWorkers() > 0 && nodeType.GetMaxWorkers() < size:
		f.warnf("is above the type's max_workers, which counts nodes, so no group can start: raise max_workers to %d", size)
	}
	nodeType.GroupSize = &size
}

func (r *reader) readClusterSettings(f field) {
	config := r.file.Config
	if limit := f.get("max_price_per_hour"); limit.present() {
		config.MaxPricePerHour = new(limit.number(maxPrice))
	}
	if headroom := f.get("headroom"); headroom.present() {
		config.Headroom = readHeadroom(headroom)
	}
	if budget := f.get("max_busy_draining"); budget.present() {
		config.MaxBusyDraining = new(budget.count(maxCount))
	}
	if drift := f.get("replace_drifted"); drift.present() {
		config.ReplaceDrifted = readDrift(drift)
	}
	if schedules := f.get("schedules"); schedules.present() {
		config.Schedules = nil
		for _, item := range schedules.atMost(maxListedItems).items() {
			config.Schedules = append(config.Schedules, r.readSchedule(item))
		}
	}
	if consolidation := f.get("consolidation"); consolidation.given() {
		config.Consolidation = readConsolidation(consolidation)
	}
	if timeouts := f.get("timeouts"); timeouts.given() {
		r.readTimeouts(timeouts)
	}
}

func readDrift(f field) apiv1.Config_Drift {
	switch word := f.written(); {
	case word == "when_idle", f.isTrue():
		return apiv1.Config_WHEN_IDLE
	case word == "within_budget":
		return apiv1.Config_WITHIN_BUDGET
	case word != "never" && !f.is(tree.Bool):
		f.failf("cannot be %s%s", quote(word), suggestion(word, []string{"never", "when_idle", "within_budget"}))
	}
	return apiv1.Config_UNSPECIFIED
}

// optionalDuration returns nil for an absent key, so that its default applies.
func (f field) optionalDuration(key string) *durationpb.Duration {
	if setting := f.get(key); setting.present() {
		return durationpb.New(setting.duration())
	}
	return nil
}

func (r *reader) readTimeouts(f field) {
	f.warnOfUnknownKeys(timeoutKeys)
	r.file.Config.Timeouts = &apiv1.Timeouts{
		Request: f.optionalDuration("request"), Join: f.optionalDuration("join"), DrainAnswer: f.optionalDuration("drain_answer"),
		Drain: f.optionalDuration("drain"), Terminate: f.optionalDuration("terminate"),
	}
	if wait := f.optionalDuration("unschedulable"); wait != nil {
		r.file.UnschedulableWait = wait.AsDuration()
		r.file.QuotaWait = min(r.file.QuotaWait, wait.AsDuration())
	}
	if wait := f.optionalDuration("quota"); wait != nil {
		r.file.QuotaWait = wait.AsDuration()
	}
}

func readHeadroom(f field) []*apiv1.Request {
	var requests []*apiv1.Request
	for _, item := range f.atMost(maxListedItems).items() {
		item.warnOfUnknownKeys(headroomKeys)
		request := &apiv1.Request{
			Resources: readAmounts(item.get("resources").required("give the shape to keep room for, such as {GPU: 1}")),
			Count:     new(int64(1)),
			Selector:  map[string]string{},
		}
		if count := item.get("count"); count.present() {
			request.Count = new(count.count(maxCount))
		}
		for _, condition := range item.get("selector").atMost(maxLabels).entries() {
			request.Selector[condition.keyName(maxName)] = labelValue(condition)
		}
		if err := resources.ValidateRequest(request); err != nil {
			item.failf("%v", err)
		}
		requests = append(requests, request)
	}
	return requests
}

// readPeriod reads when a schedule holds.
func readPeriod(f field) *apiv1.Schedule {
	s := &apiv1.Schedule{
		Name:     f.get("name").name(),
		Cron:     f.get("cron").required(`say when each period starts, such as "0 8 * * mon-fri"`).name(),
		TimeZone: f.get("time_zone").name(),
		Duration: durationpb.New(f.get("duration").required("say how long each period lasts, such as 10h").duration()),
	}
	if err := schedule.CheckCron(s.GetCron()); err != nil {
		f.get("cron").failf("must be minute, hour, day, month and weekday (0 to 6, or sun to sat): %v", err)
	}
	if err := schedule.CheckZone(s.GetTimeZone()); err != nil {
		f.get("time_zone").failf("%v", err)
	}
	return s
}

func (r *reader) readSchedule(f field) *apiv1.Schedule {
	f.warnOfUnknownKeys(scheduleKeys)
	s := readPeriod(f)
	s.Headroom = readHeadroom(f.get("headroom"))
	if headroom := f.get("headroom"); headroom.present() && !headroom.filled() {
		s.Headroom = []*apiv1.Request{{Count: new(int64(0))}} // the API's way to say none, where empty means unchanged
	}
	if limit := f.get("max_price_per_hour"); limit.present() {
		s.MaxPricePerHour = new(limit.number(maxPrice))
	}
	s.MinWorkers = r.readScheduledMinimums(f.get("min_workers"))
	if !f.get("min_workers").present() && s.Headroom == nil && s.MaxPricePerHour == nil {
		f.warnf("changes nothing: give it min_workers, headroom or max_price_per_hour")
	}
	return s
}

func (r *reader) readScheduledMinimums(f field) map[string]int64 {
	if f.isNumber() {
		f.failf("must name the node types, such as {gpu: %s}", f.written())
	}
	minimums := map[string]int64{}
	for _, entry := range f.atMost(maxNodeTypes).entries() {
		if r.knowsType(entry) {
			scheduled := &apiv1.NodeType{MaxWorkers: r.file.Config.GetNodeTypes()[entry.key].MaxWorkers}
			setMinimum(scheduled, entry.count(maxCount), entry)
			minimums[entry.key] = scheduled.GetMinWorkers()
		}
	}
	return minimums
}
