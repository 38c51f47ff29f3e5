//go:build e2e

package observe

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	complaints []string
}

func openBrowser(t *testing.T, url string) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
	})...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		cancel()
		listening.Wait()
	})
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			if err == nil {
				b.mu.Lock()
				b.complaints = append(b.complaints, message.Text)
				b.mu.Unlock()
			}
		}
	})
	b.do(chromedp.EmulateViewport(1280, 1000), chromedp.Navigate(url))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) until(expression string, check func(value any) error) {
	b.t.Helper()
	harness.Eventually(b.t, patience, expression, func() error {
		value, err := chromedp.Run(b.ctx, chromedp.Evaluate[any](expression))
		if err != nil {
			return err
		}
		return check(value)
	})
}

func (b *browser) await(expression string, want any) {
	b.t.Helper()
	b.until(expression, func(value any) error {
		if !reflect.DeepEqual(value, want) {
			return fmt.Errorf("got %v, want %v; the console has %q", value, want, b.console())
		}
		return nil
	})
}

func (b *browser) awaitCount(selector string, want int) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelectorAll(%q).length", selector), float64(want))
}

func (b *browser) awaitText(selector string, parts ...string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q).innerText", selector), func(text any) error { return containsAll(fmt.Sprint(text), parts...) })
}

func (b *browser) console() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.complaints)
}

// look checks the page in both themes. With SCREENSHOTS set to a folder, it also saves a picture of each.
func (b *browser) look(name string) {
	b.t.Helper()
	for theme, ground := range map[string]string{"light": "rgb(244, 245, 248)", "dark": "rgb(14, 17, 24)"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			b.t.Fatal(err)
		}
		b.await("getComputedStyle(document.body).backgroundColor", ground)
		b.await("document.documentElement.scrollWidth <= innerWidth", true)
		if folder := os.Getenv("SCREENSHOTS"); folder != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			if err == nil {
				err = os.WriteFile(filepath.Join(folder, name+"-"+theme+".png"), picture, 0o600)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
