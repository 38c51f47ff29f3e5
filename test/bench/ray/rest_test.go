//go:build e2e

package ray_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickscale/tickscale/test/internal/harness"
	"github.com/tickscale/tickscale/test/internal/raytest"
)

const (
	restingNodes = 10
	settleTime   = 15 * time.Second
	restTime     = 90 * time.Second
	clockTick    = 10 * time.Millisecond // of the times in /proc
)

// BenchmarkRest compares the whole of `tickscale up` with Ray's monitor, each keeping ten idle workers.
func BenchmarkRest(b *testing.B) {
	types := object{"worker": nodeType("worker", restingNodes)}
	var raysMemory, raysCPU float64
	b.Run("ray", func(b *testing.B) {
		head := startRays(b, fakeProvider, 0, types)
		harness.Eventually(b, 3*raytest.Patience, "the workers", func() error {
			if status := head.Status(b); !strings.Contains(status, fmt.Sprintf("/%d.0 worker", restingNodes)) {
				return fmt.Errorf("the status is\n%s", status)
			}
			return nil
		})
		raysMemory, raysCPU = atRest(b, head.Process(b, "monitor.py"))
	})
	b.Run("tickscale", func(b *testing.B) {
		_, ts := startOurs(b, 0, types)
		ts.AwaitWorkers(b, raytest.Counts{"worker": restingNodes})
		if memory, cpu := atRest(b, ts.PID()); raysMemory > 0 {
			b.ReportMetric(memory/raysMemory, "memory/ray")
			b.ReportMetric(cpu/raysCPU, "cpu/ray")
		}
	})
}

func atRest(b *testing.B, pid int) (mebibytes, millicores float64) {
	time.Sleep(settleTime)
	before := cpuTime(b, pid)
	time.Sleep(restTime)
	millicores = 1000 * float64(cpuTime(b, pid)-before) / float64(restTime)
	resident := regexp.MustCompile(`VmRSS:\s*(\d+) kB`).FindStringSubmatch(procFile(b, pid, "status"))
	if resident == nil {
		b.Fatal("the process has no resident size")
	}
	mebibytes = float64(number(b, resident[1])) / 1024
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(mebibytes, "MiB")
	b.ReportMetric(millicores, "millicores")
	return mebibytes, millicores
}

func cpuTime(b *testing.B, pid int) time.Duration {
	stat := procFile(b, pid, "stat")
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	const user, system = 11, 12
	return time.Duration(number(b, fields[user])+number(b, fields[system])) * clockTick
}

func procFile(b *testing.B, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

func number(b *testing.B, text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		b.Fatal(err)
	}
	return n
}
