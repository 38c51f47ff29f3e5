package dialer

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

func TestANameIsLookedUpAgainThoughNoConnectionBreaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lookUps atomic.Int32
		names := manual.NewBuilderWithScheme("dns")
		names.ResolveNowCallback = func(resolver.ResolveNowOptions) { lookUps.Add(1) }
		conn, err := grpc.NewClient("dns:///leaders:1", grpc.WithResolvers(pollingBuilder{names}), grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			t.Fatal(err)
		}
		conn.Connect()
		time.Sleep(100 * time.Second)
		_ = conn.Close()
		time.Sleep(100 * time.Second)
		if got := lookUps.Load(); got != 3 {
			t.Errorf("%d look-ups, want 3", got)
		}
	})
}
