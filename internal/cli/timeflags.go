package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tickscale/tickscale/internal/render"
	"github.com/tickscale/tickscale/internal/sim/workload"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

const timeHelp = `A TIME is a span before now (90m, 7d), a date with or without a time (2026-03-01, "2026-03-01 03:00"), or a time
of day in the last 24 hours (03:00). It is in UTC unless it has a zone, as in 2026-03-01T03:00+01:00.`

// timeFlag is a moment, which may be given as a span before now.
type timeFlag struct {
	text string
	at   time.Time
}

func (f *timeFlag) String() string { return f.text }
func (*timeFlag) Type() string     { return "TIME" }

func (f *timeFlag) Set(text string) (err error) {
	f.text = text
	f.at, err = parseMoment(text, time.Now())
	return err
}

// stamp returns nil for a flag that has no value.
func (f *timeFlag) stamp() *timestamppb.Timestamp {
	if f.text == "" {
		return nil
	}
	return timestamppb.New(f.at)
}

var timeOfDay = regexp.MustCompile(`^\d{1,2}:\d\d`)

func parseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "now" {
		return now, nil
	}
	if timeOfDay.MatchString(text) {
		at, err := workload.ParseDate(now.UTC().Format(time.DateOnly) + " " + text)
		const day = 24 * time.Hour
		return now.Add(-(now.Sub(at)%day + day) % day), err
	}
	if at, err := workload.ParseDate(text); err == nil {
		return at, nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 1e9 && seconds < 1e10 {
		return time.UnixMilli(int64(seconds * 1e3)), nil
	}
	span, err := parseSpan(strings.TrimSuffix(strings.TrimPrefix(text, "-"), " ago"))
	if err != nil {
		return now, errors.New(`must be a span such as 90m or 7d, or a time such as "2026-03-01 03:00"`)
	}
	return now.Add(-span), nil
}

// parseSpan wants a unit.
func parseSpan(text string) (time.Duration, error) {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n != 0 {
		return 0, errors.New("needs a unit, as in 90s, 5m, 2h or 3d")
	}
	if text == "" {
		return 0, errors.New("is empty")
	}
	return workload.ParseSpan(text)
}

// periodFlags are --since and --until.
type periodFlags struct{ since, until timeFlag }

func addPeriodFlags(cmd *cobra.Command, since string) *periodFlags {
	f := &periodFlags{}
	_ = f.since.Set(since) // a default is valid
	cmd.Flags().Var(&f.since, "since", "the `TIME` at which the period begins")
	cmd.Flags().Var(&f.until, "until", "the `TIME` at which it ends (default now)")
	cmd.Long += "\n\n" + timeHelp
	return f
}

func (f *periodFlags) period(cmd *cobra.Command) (*apiv1.Period, error) {
	since := f.since
	if until := f.until.stamp(); until != nil && !cmd.Flags().Changed("since") {
		since.at, _ = parseMoment(since.text, f.until.at) // the default span then ends there
	}
	if f.until.stamp() != nil && f.until.at.Before(since.at) {
		return nil, badInput(fmt.Errorf("--until (%s) is before --since (%s)", render.Time(f.until.at), render.Time(since.at)))
	}
	return &apiv1.Period{Since: since.stamp(), Until: f.until.stamp()}, nil
}
