package dialer

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
)

// lookUpEvery is as often as gRPC allows.
const lookUpEvery = 30 * time.Second

// FollowDNS makes a connection look its name up every 30 seconds. gRPC alone does so only when a connection breaks, and
// would never find a leader that started after it.
func FollowDNS() grpc.DialOption { return grpc.WithResolvers(pollingBuilder{resolver.Get("dns")}) }

type pollingBuilder struct{ resolver.Builder }

func (b pollingBuilder) Build(
	target resolver.Target, conn resolver.ClientConn, opts resolver.BuildOptions,
) (resolver.Resolver, error) {
	inner, err := b.Builder.Build(target, conn, opts)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &pollingResolver{Resolver: inner, stop: stop}
	r.done.Go(func() {
		for {
			select {
			case <-time.After(lookUpEvery):
				inner.ResolveNow(resolver.ResolveNowOptions{})
			case <-ctx.Done():
				return
			}
		}
	})
	return r, nil
}

type pollingResolver struct {
	resolver.Resolver
	stop context.CancelFunc
	done sync.WaitGroup
}

func (r *pollingResolver) Close() {
	r.stop()
	r.done.Wait()
	r.Resolver.Close()
}
