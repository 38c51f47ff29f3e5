package app

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestLayersStopInOrderAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var stopped []string
		waits := func(name string) task {
			return func(ctx context.Context) error {
				<-ctx.Done()
				mu.Lock()
				defer mu.Unlock()
				stopped = append(stopped, name)
				return nil
			}
		}
		broken := errors.New("broken")
		err := runInLayers(t.Context(), []task{waits("owner"), func(context.Context) error { return broken }}, []task{waits("server")}, []task{waits("client")})
		if !errors.Is(err, broken) || !slices.Equal(stopped, []string{"client", "server", "owner"}) {
			t.Errorf("got %v, after stopping %v", err, stopped)
		}
	})
}
