package etcd

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/tickscale/tickscale/internal/wait"
)

// nextMemberAfter keeps the retries from spinning while no member has a leader.
const nextMemberAfter = 20 * time.Millisecond

// skipLeaderless takes a call past the members that are cut off from their peers. The client gives each call to the next
// member in turn, and such a one would let it time out. Asked like this it refuses before it acts, so a write can be repeated too.
func skipLeaderless(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	ctx = clientv3.WithRequireLeader(ctx)
	for {
		err := invoke(ctx, method, req, reply, cc, opts...)
		if !errors.Is(rpctypes.Error(err), rpctypes.ErrNoLeader) {
			return err
		}
		if !wait.For(ctx, nextMemberAfter) {
			return err
		}
	}
}
