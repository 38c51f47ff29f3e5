package cli

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestDemoShowsABurstAStockOutAndTheWayBackToZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stdout, stderr strings.Builder
		start := time.Now()
		if status := execute(t.Context(), []string{"demo"}, &stdout, &stderr); status != 0 || stderr.Len() > 0 {
			t.Fatalf("exit status %d\n%s%s", status, &stdout, &stderr)
		}
		if took := time.Since(start); took > 35*time.Second {
			t.Errorf("it took %v of virtual time, which leaves a slow machine too little of a minute", took)
		}
		rest := stdout.String()
		for _, want := range []string{
			`^This is a simulation`,
			`A burst`, `98 tasks arrive`, `launch +12 cpu-16`, `launch +1 cpu-4`, `\$ 8.36/h +13 busy`,
			`A stock-out`, `launch +6 gpu-spot`, `stock-out +the simulated cloud has no more gpu-spot`,
			`launch +4 gpu-on-demand`, `\$11.40/h +6 busy`,
			`Back to zero`, `\$ 0.00/h +none`, `asked for: 23, out of stock: 4, drained and ended when idle: 19\.`,
		} {
			found := regexp.MustCompile(want).FindStringIndex(rest)
			if found == nil {
				t.Fatalf("%q is missing or out of order in:\n%s", want, &stdout)
			}
			rest = rest[found[1]:]
		}
	})
}
