package study

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/policy"
	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/sim/replay"
	"github.com/tickscale/tickscale/internal/sim/workload"
)

const (
	defaultBootTime = 2 * time.Minute
	longestBootTime = 12 * time.Hour
)

// parseTime wants a unit, since the config counts some times in minutes and others in seconds.
func parseTime(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseFloat(text, 64); err == nil && n != 0 {
		return 0, fmt.Errorf("%q needs a unit, as in 90s, 5m, 2h or 3d", text)
	}
	span, err := workload.ParseSpan(text)
	if err != nil {
		return 0, fmt.Errorf("%q %w", text, err)
	}
	return span, nil
}

func (s *Study) checkType(name string) error {
	if !s.nodeTypes[name] {
		return fmt.Errorf("there is no node type %q, only %s", name, render.List(slices.Sorted(maps.Keys(s.nodeTypes)), 10))
	}
	return nil
}

// checkStocked accepts a type, or TYPE@OFFERING.
func (s *Study) checkStocked(name string) error {
	nodeType, offering, _ := strings.Cut(name, "@")
	switch {
	case s.offerings[name] || s.nodeTypes[name]:
		return nil
	case s.nodeTypes[nodeType]:
		return fmt.Errorf("%s has no offering %q; `tickscale offerings --all` has the names, and --offerings brings them here", nodeType, offering)
	}
	return s.checkType(name)
}

func (s *Study) setBootTimes(in Input) error {
	s.Scenario.BootTime, s.Scenario.BootTimes = defaultBootTime, map[string]time.Duration{}
	for _, text := range in.BootTimes {
		if err := s.setBootTime(text); err != nil {
			return fmt.Errorf("--boot-time: %w", err)
		}
	}
	note := "Nodes take " + config.FormatDuration(s.Scenario.BootTime) + " to boot"
	for _, name := range slices.Sorted(maps.Keys(s.Scenario.BootTimes)) {
		note += fmt.Sprintf("; %s takes %s", name, config.FormatDuration(s.Scenario.BootTimes[name]))
	}
	s.note("%s. Costs are the workers', at the config's prices.", note)
	for _, setup := range s.Setups {
		s.noteLateJoins(setup)
	}
	return nil
}

// noteLateJoins explains a replay that pays for machines and runs nothing on them.
func (s *Study) noteLateJoins(setup replay.Setup) {
	timeout := policy.TimeoutsOf(setup.Config).Join
	late := slices.DeleteFunc(slices.Sorted(maps.Keys(setup.Config.GetNodeTypes())), func(name string) bool {
		return s.Scenario.BootTimeOf(name) <= timeout || policy.MaxWorkers(setup.Config, name) == 0
	})
	if len(late) > 0 {
		s.note("Under %s, machines of %s are ended before they have booted, since timeouts.join is %s.",
			setup.Name, render.List(late, 5), config.FormatDuration(timeout))
	}
}

func (s *Study) setBootTime(text string) error {
	equals := strings.LastIndexByte(text, '=')
	boot, err := parseTime(text[equals+1:])
	switch {
	case err != nil:
		return err
	case boot > longestBootTime:
		return fmt.Errorf("%q is longer than %s", text, config.FormatDuration(longestBootTime))
	case equals < 0:
		s.Scenario.BootTime = boot
		return nil
	}
	s.Scenario.BootTimes[text[:equals]] = boot
	return s.checkType(text[:equals])
}

func (s *Study) setStock(in Input) error {
	for _, text := range in.Stock {
		stock, err := parseStock(text)
		if err == nil {
			err = s.checkStocked(stock.NodeType)
		}
		if err != nil {
			return fmt.Errorf("--stock %s: %w", text, err)
		}
		s.Scenario.Stock = append(s.Scenario.Stock, stock)
	}
	if len(in.Stock) > 0 {
		s.note("The cloud's stock: %s.", strings.Join(in.Stock, ", "))
	}
	return nil
}

func parseStock(text string) (stock replay.Stock, err error) {
	equals := strings.LastIndexByte(text, '=')
	machines, window, timed := strings.Cut(text[equals+1:], "@")
	from, until, isRange := strings.Cut(window, "..")
	if stock.Machines, err = strconv.Atoi(machines); err != nil || stock.Machines < 0 || equals < 0 || timed != isRange {
		return stock, errors.New("write TYPE=N, or TYPE=N@FROM..UNTIL as in gpu=0@2h..6h")
	}
	stock.NodeType = text[:equals]
	if from != "" {
		if stock.From, err = parseTime(from); err != nil {
			return stock, err
		}
	}
	if until != "" {
		if stock.Until, err = parseTime(until); err == nil && stock.Until <= stock.From {
			err = errors.New("it ends before it begins")
		}
	}
	return stock, err
}
