package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tickscale/tickscale/internal/app"
	"github.com/tickscale/tickscale/internal/history/archive"
	"github.com/tickscale/tickscale/internal/quantity"
	"github.com/tickscale/tickscale/internal/render"
)

// addHistoryFlags adds the settings of the metrics service's history.
func addHistoryFlags(cmd *cobra.Command, c *app.Cluster) {
	flags := cmd.Flags()
	c.History.Age, c.History.Size = archive.DefaultAge, archive.DefaultSize
	flags.Var((*ageFlag)(&c.History.Age), "history-age", "how long the history is kept, as a `SPAN` such as 30d")
	flags.Var((*sizeFlag)(&c.History.Size), "history-size", "the largest `SIZE` of the history's file; the oldest detail is thinned to fit")
	flags.StringSliceVar(&c.History.CostKeys, "cost-keys", []string{"team"}, "`KEYS` of the jobs' metadata by which the Prometheus metrics count cost")
}

type ageFlag time.Duration

func (f *ageFlag) String() string { return render.Duration(time.Duration(*f)) }
func (*ageFlag) Type() string     { return "SPAN" }

func (f *ageFlag) Set(text string) error {
	span, err := parseSpan(text)
	if *f = ageFlag(span); err == nil && span < time.Hour {
		return errors.New("must be at least 1h")
	}
	return err
}

type sizeFlag int64

func (f *sizeFlag) String() string { return fmt.Sprintf("%dMiB", *f>>20) }
func (*sizeFlag) Type() string     { return "SIZE" }

func (f *sizeFlag) Set(text string) error {
	size, err := quantity.Bytes.Parse(text)
	if err != nil || size < archive.LeastSize || size > 1<<40 {
		return fmt.Errorf("must be a size from %dMiB to 1TiB", archive.LeastSize>>20)
	}
	*f = sizeFlag(size)
	return nil
}
