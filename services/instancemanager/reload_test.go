package instancemanager

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

func (r *rig) wantTypes(want int) {
	r.Helper()
	if got := len(r.snapshot().GetConfig().GetNodeTypes()); got != want {
		r.Fatalf("the config has %d node types, want %d", got, want)
	}
}

// halfWritten is valid, and lacks the workers' types.
var halfWritten = []byte(testConfig[:strings.Index(testConfig, "  small:")])

func TestFirstReadAfterARestartMustSettleToo(t *testing.T) {
	run(t, func(r *rig) {
		_, stop := r.start()
		stop()
		r.config.Set(halfWritten)
		r.background(New(Options{State: r.conn, Provider: r.cloud, Config: r.config, Log: quiet}).Run)
		time.Sleep(900 * time.Millisecond)
		r.wantTypes(3)
		time.Sleep(time.Second)
		r.wantTypes(1)
	})
}

func TestRejectedConfigLeavesTheLastGoodOne(t *testing.T) {
	for _, tc := range []struct{ name, from, to, want string }{
		{"a mistake", "max_workers: 20000", "max_workers: many", "test.yaml:4"},
		{"another provider", "type: remote", "type: process", "take a restart"},
		{"another cluster", "name: test", "name: other", "while the cluster has workers"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			run(t, func(r *rig) {
				startNodes(r, 1)
				r.edit(tc.from, tc.to)
				time.Sleep(3 * time.Second)
				r.wantWarning("config_rejected", tc.want)
				r.buy("small", 1)
				r.after(time.Second, "1 ALLOCATED, 1 RUNNING")

				r.config.Set([]byte(testConfig))
				time.Sleep(3 * time.Second)
				if w := r.warning("config_rejected"); w != "" {
					r.Errorf("the warning stays: %s", w)
				}
			})
		})
	}
}

func TestRestartOnABrokenConfigStillEndsMachines(t *testing.T) {
	run(t, func(r *rig) {
		_, stop := r.start()
		r.buy("small", 2)
		r.after(time.Second, "2 ALLOCATED")
		r.reportAll(apiv1.ReportedNode_ALIVE)
		stop()
		r.config.Set(nil)
		r.start()
		r.reportAll(apiv1.ReportedNode_DEAD)
		r.after(time.Second, "2 TERMINATED")
	})
}

func TestRestartedStateManagerIsToldAgain(t *testing.T) {
	run(t, func(r *rig) {
		r.start(func(o *Options) { o.ListInterval = 25 * time.Second })
		r.config.Set(nil)
		time.Sleep(3 * time.Second)
		r.stopState()
		r.startState()
		time.Sleep(3 * time.Second)
		if snap := r.snapshot(); snap.GetStale() {
			r.Errorf("still stale: %s", snap.GetStaleReason())
		}
		r.wantWarning("config_rejected", "test.yaml")
	})
}

// priced is a cloud that completes the config with the price of the moment, unless that is 0.
type priced struct {
	*cloud
	price *atomic.Int64
}

func (p priced) Configure(_ context.Context, file *config.File) (*config.File, error) {
	if p.price.Load() == 0 {
		return nil, errors.New("the price list is out of reach")
	}
	completed := *file
	completed.Config = proto.CloneOf(file.Config)
	completed.Config.NodeTypes["small"].PricePerHour = new(float64(p.price.Load()))
	return &completed, nil
}

func TestProviderCompletesTheConfig(t *testing.T) {
	run(t, func(r *rig) {
		var price atomic.Int64
		after := func(d time.Duration, want float64) {
			r.Helper()
			time.Sleep(d)
			if got := r.snapshot().GetConfig().GetNodeTypes()["small"].GetPricePerHour(); got != want {
				r.Fatalf("price = %v, want %v", got, want)
			}
		}
		r.start(func(o *Options) { o.Provider = priced{r.cloud, &price} })
		r.wantWarning("config_rejected", "out of reach")
		price.Store(3)
		after(10*time.Second, 3)

		price.Store(-1)
		r.edit("image: one", "image: two")
		after(5*time.Second, 3)
		r.wantWarning("config_rejected", "price_per_hour")

		price.Store(4)
		r.edit("image: one", "image: three")
		after(5*time.Second, 4)
		r.stopState() // ten minutes pass faster without it
		price.Store(5)
		time.Sleep(configureInterval)
		r.startState()
		after(10*time.Second, 5)
	})
}

func TestAGuessIsWarnedOfUnlessTheProviderQuotesThePrice(t *testing.T) {
	run(t, func(r *rig) {
		var price atomic.Int64
		price.Store(3)
		r.start(func(o *Options) { o.Provider = priced{r.cloud, &price} })
		const large = "large: {resources: {CPU: 8}"
		limited := testConfig + "max_price_per_hour: 9\n"
		r.config.Set([]byte(limited))
		time.Sleep(3 * time.Second)
		r.wantWarning("price_guessed", "the price of large is a guess, and is held against the cluster's max_price_per_hour")

		r.config.Set([]byte(strings.Replace(limited, large, large+", price_per_hour: 1", 1)))
		time.Sleep(3 * time.Second)
		if w := r.warning("price_guessed"); w != "" {
			r.Errorf("the warning stays: %s", w)
		}
	})
}

func TestAHalfWrittenFileChangesNothing(t *testing.T) {
	run(t, func(r *rig) {
		r.start()
		time.Sleep(500 * time.Millisecond)
		r.config.Set(halfWritten)
		time.Sleep(time.Second)
		r.wantTypes(3)
		r.config.Set([]byte(testConfig))
		time.Sleep(3 * time.Second)
		r.wantTypes(3)
	})
}
