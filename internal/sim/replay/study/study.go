// Package study turns the files and flags of `tickscale simulate` into replays to run.
// Every error is the fault of the input, and names the file or the flag.
package study

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/sim/replay"
	"github.com/tickscale/tickscale/internal/sim/replay/report"
	"github.com/tickscale/tickscale/internal/sim/simworld"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/resources"
)

// maxSetups bounds the replays that run at once.
const maxSetups = 32

// Input is the flags as they were given.
type Input struct {
	Configs       []string
	Offerings     string
	Workload      string
	IdleTimeouts  []string
	Consolidation []string
	Placement     string
	BootTimes     []string
	Stock         []string
	Start         string
}

// Study is what to replay, and its report but for the results.
type Study struct {
	Scenario replay.Scenario
	Setups   []replay.Setup
	Report   report.Report
	// Warnings are the config files', each with its file and line.
	Warnings []string

	nodeTypes, offerings, resources map[string]bool // of all configs
}

// Load reads the files and checks the flags.
func Load(in Input) (*Study, error) {
	if n := len(in.Configs) * max(1, len(in.IdleTimeouts)) * max(1, len(in.Consolidation)); n == 0 || n > maxSetups {
		return nil, fmt.Errorf("--config, --idle-timeout and --consolidation ask for %d replays; give 1 to %d", n, maxSetups)
	}
	s := &Study{nodeTypes: map[string]bool{}, offerings: map[string]bool{}, resources: map[string]bool{}}
	for _, load := range []func(Input) error{s.loadConfigs, s.varyIdleTimeout, s.varyConsolidation, s.loadWorkload, s.setPlacement, s.setStart, s.setBootTimes, s.setStock} {
		if err := load(in); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Study) note(format string, args ...any) {
	s.Report.Notes = append(s.Report.Notes, fmt.Sprintf(format, args...))
}

func (s *Study) loadConfigs(in Input) error {
	for _, path := range in.Configs {
		file, err := catalog.LoadConfig(path, in.Offerings)
		if err != nil {
			return err
		}
		s.Warnings = append(s.Warnings, catalog.Notes(file)...)
		name := filepath.Base(path)
		if slices.ContainsFunc(in.Configs, func(other string) bool { return other != path && filepath.Base(other) == name }) {
			name = path
		}
		s.Setups = append(s.Setups, replay.Setup{Name: name, Config: file.Config})
		s.learnTypes(name, file)
	}
	return nil
}

// learnTypes also notes what the file leaves for a cloud to say, since none is asked.
func (s *Study) learnTypes(name string, file *config.File) {
	var unpriced, unsized []string
	for typeName := range file.Config.GetNodeTypes() {
		s.nodeTypes[typeName] = true
	}
	for _, offering := range policy.Offerings(file.Config) {
		size := offering.Resources(file.Config)
		s.offerings[offering.String()] = true
		for resource := range size {
			s.resources[resource] = true
		}
		if offering.Type == file.Config.GetHeadNodeType() && policy.MaxWorkers(file.Config, offering.Type) == 0 {
			continue
		}
		if _, sized := size["CPU"]; !sized {
			unsized = append(unsized, offering.Type)
		}
		if offering.PriceIsGuessed(file.Config) {
			unpriced = append(unpriced, offering.Type)
		}
	}
	unpriced, unsized = slices.Compact(unpriced), slices.Compact(unsized)
	if asWritten := catalog.AsWritten(file.Config); len(asWritten) > 0 {
		s.note("%s is replayed with %s as written, and not with its offerings.", name, render.List(asWritten, 5))
	}
	if len(unpriced) > 0 {
		s.note("%s has no price_per_hour for %s, so that is estimated from the size.", name, render.List(unpriced, 5))
	}
	if len(unsized) > 0 {
		s.note("%s gives no CPU in the resources of %s; a replay asks no cloud, so it has only what the file says.", name, render.List(unsized, 5))
	}
}

// vary replaces each setup with one for each of a flag's values.
func (s *Study) vary(values []string, prefix string, set func(config *apiv1.Config, value string) error) error {
	if len(values) == 0 {
		return nil
	}
	var varied []replay.Setup
	for _, setup := range s.Setups {
		for _, value := range values {
			variant := replay.Setup{Name: prefix + strings.TrimSpace(value), Config: proto.CloneOf(setup.Config)}
			if len(s.Setups) > 1 {
				variant.Name = setup.Name + ", " + variant.Name
			}
			if err := set(variant.Config, strings.TrimSpace(value)); err != nil {
				return err
			}
			varied = append(varied, variant)
		}
	}
	s.Setups = varied
	return nil
}

func (s *Study) varyIdleTimeout(in Input) error {
	return s.vary(in.IdleTimeouts, "idle ", func(config *apiv1.Config, text string) error {
		timeout, err := parseTime(text)
		if err != nil {
			return fmt.Errorf("--idle-timeout %w", err)
		}
		config.IdleTimeout = durationpb.New(timeout)
		for _, nodeType := range config.GetNodeTypes() {
			nodeType.IdleTimeout = nil
		}
		return nil
	})
}

func (s *Study) varyConsolidation(in Input) error {
	return s.vary(in.Consolidation, "consolidation ", func(config *apiv1.Config, text string) error {
		mode := apiv1.Consolidation_Mode(apiv1.Consolidation_Mode_value[strings.ToUpper(text)])
		if mode == apiv1.Consolidation_UNSPECIFIED {
			return fmt.Errorf("--consolidation %q is not off, advise or move", text)
		}
		config.Consolidation = cmp.Or(config.GetConsolidation(), &apiv1.Consolidation{})
		config.Consolidation.Mode = mode
		return nil
	})
}

func (s *Study) setPlacement(in Input) error {
	if s.Scenario.Placement = simworld.AsRay; in.Placement == "tight" {
		s.Scenario.Placement = simworld.Tight
		s.note("Work is packed tightly, which Ray does not do.")
	}
	moves := func(setup replay.Setup) bool { return policy.ConsolidationOf(setup.Config).Moves }
	if slices.ContainsFunc(s.Setups, moves) && !slices.ContainsFunc(s.Scenario.Jobs, func(job workload.Job) bool { return job.Restartable }) {
		s.note("No work can be moved, since no row is restartable or names a service.")
	}
	return nil
}

func (s *Study) loadWorkload(in Input) error {
	work, err := workload.Load(in.Workload, slices.Sorted(maps.Keys(s.resources)))
	if err != nil {
		return err
	}
	s.Scenario.Jobs, s.Scenario.Start = work.Jobs, work.Start
	s.Report.Workload, s.Report.Rows = filepath.Base(in.Workload), len(work.Jobs)
	for _, job := range work.Jobs {
		s.Report.Pieces += resources.Count(job.Request)
	}
	if work.TotalLine > 0 {
		s.note("Line %d was taken for a total, and not read.", work.TotalLine)
	}
	if len(work.Ignored) > 0 {
		s.note("Columns that were not read: %s.", render.List(work.Ignored, 20))
	}
	return nil
}

func (s *Study) setStart(in Input) error {
	if in.Start != "" {
		start, err := workload.ParseDate(in.Start)
		if err != nil {
			return fmt.Errorf("--start %q %w", in.Start, err)
		}
		s.Scenario.Start = start
	} else if s.Scenario.Start.IsZero() {
		s.Scenario.Start = replay.DefaultStart
	}
	if year := s.Scenario.Start.Year(); year < 1900 || year > 2999 {
		return fmt.Errorf("the replay would begin in the year %d; give --start", year)
	}
	s.Report.Start = s.Scenario.Start
	if slices.ContainsFunc(s.Setups, func(setup replay.Setup) bool { return len(setup.Config.GetSchedules()) > 0 }) {
		s.note("For schedules, the replay begins on %s.", s.Scenario.Start.Format("Monday "+time.DateTime+" Z07:00"))
	}
	return nil
}
