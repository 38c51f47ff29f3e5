package instancemanager

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/catalog"
	"github.com/tickscale/tickscale/internal/config"
	"github.com/tickscale/tickscale/internal/wait"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

const (
	readInterval = time.Second
	// configureInterval is how often a provider's additions, such as spot prices, are renewed.
	configureInterval = 10 * time.Minute
	// resendInterval covers a restart of the state-manager that went unnoticed.
	resendInterval = 30 * time.Second
	// disputeGrace is how long another config may stand in the ledger: a second copy may have read the file first.
	disputeGrace = 5 * time.Second
)

// reading is the result of one read.
type reading struct {
	data []byte
	err  error
}

func (r *reading) equal(other *reading) bool {
	return other != nil && bytes.Equal(r.data, other.data) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

// configLoader reads the config each second, and keeps the ledger's equal to the last good one.
type configLoader struct {
	*Service
	previous   *reading
	judged     *reading
	judgeAgain time.Time // zero if the same reading would get the same verdict
	rejections int

	verdict  *internalv1.SetConfigRequest
	fallback *config.File // what was in force before the verdict
	sendAt   time.Time
	digest   string // of the ledger's config after the last send
	agreedAt time.Time
	seen     *apiv1.Snapshot
}

func (c *configLoader) run(ctx context.Context) {
	for c.await(ctx, func(*apiv1.Snapshot) bool { return true }) != nil {
		c.reload(ctx)
		c.send(ctx)
		if !wait.For(ctx, readInterval) {
			return
		}
	}
}

func (c *configLoader) reload(ctx context.Context) {
	readCtx, cancel := context.WithTimeout(ctx, providerTimeout)
	data, err := c.opts.Config.Read(readCtx)
	cancel()
	current, first := &reading{data, err}, c.previous == nil
	settled := current.equal(c.previous)
	c.previous = current
	if !settled && !first || current.equal(c.judged) && (c.judgeAgain.IsZero() || time.Now().Before(c.judgeAgain)) {
		return
	}
	file, err := c.judge(ctx, current)
	// The first read need not settle if it replaces nothing.
	if standing := c.latest().GetConfig(); !settled && (err != nil || standing != nil && !proto.Equal(standing, file.Config)) {
		return
	}
	c.judged = current
	if err != nil {
		c.reject(ctx, err)
	} else {
		c.accept(ctx, file)
	}
}

func (c *configLoader) judge(ctx context.Context, r *reading) (*config.File, error) {
	if r.err != nil {
		return nil, r.err
	}
	file, err := c.opts.Config.Parse(r.data)
	if err != nil {
		return nil, err
	}
	if err := checkSwitch(c.file.Load(), file, c.latest()); err != nil {
		return nil, err
	}
	configurer, ok := c.opts.Provider.(provider.Configurer)
	if !ok {
		return file, nil
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	return configurer.Configure(ctx, file)
}

// checkSwitch refuses a change under which the provider would no longer list the running machines.
func checkSwitch(old, file *config.File, snap *apiv1.Snapshot) error {
	if old != nil && (old.Provider.Type != file.Provider.Type || old.Provider.Address != file.Provider.Address) {
		return errors.New("provider.type and provider.address take a restart to change")
	}
	was, now := snap.GetConfig().GetClusterName(), file.Config.GetClusterName()
	if snap.GetConfig() != nil && was != now && slices.ContainsFunc(snap.GetNodes(), exists) {
		return fmt.Errorf("cluster_name cannot change from %q to %q while the cluster has workers; another cluster needs a store of its own", was, now)
	}
	return nil
}

func (c *configLoader) accept(ctx context.Context, file *config.File) {
	c.rejections, c.judgeAgain = 0, time.Time{}
	if _, ok := c.opts.Provider.(provider.Configurer); ok {
		c.judgeAgain = time.Now().Add(configureInterval)
	}
	verdict := &internalv1.SetConfigRequest{Config: file.Config, Warnings: sendable(warningsOf(file))}
	c.fallback = c.file.Swap(file)
	if !proto.Equal(verdict, c.verdict) {
		c.log.InfoContext(ctx, "loaded the config", "cluster", file.Config.GetClusterName(), "node_types", len(file.Config.GetNodeTypes()))
		for _, w := range verdict.GetWarnings() {
			c.log.WarnContext(ctx, w.GetMessage(), "at", w.GetSubject())
		}
		c.verdict, c.sendAt = verdict, time.Time{}
	}
}

func warningsOf(file *config.File) []*apiv1.Warning {
	var list []*apiv1.Warning
	for _, w := range file.Warnings {
		list = append(list, &apiv1.Warning{Code: "config", Subject: fmt.Sprintf("%s:%d", file.Name, w.Line), Message: w.Message})
	}
	for _, w := range catalog.GuessWarnings(file) {
		list = append(list, &apiv1.Warning{Code: "price_guessed", Subject: fmt.Sprintf("%s:%d", file.Name, w.Line), Message: w.Message})
	}
	return list
}

// reject keeps the last good config. The cause may lie with the provider or the ledger, so the reading is judged again.
func (c *configLoader) reject(ctx context.Context, err error) {
	c.rejections++
	c.judgeAgain = time.Now().Add(backoff(c.rejections))
	if cause := text(err.Error()); cause != c.verdict.GetRejection() && ctx.Err() == nil {
		c.log.ErrorContext(ctx, "rejected the config; the last good one stays", "error", cause)
		c.verdict, c.sendAt = &internalv1.SetConfigRequest{Rejection: cause}, time.Time{}
	}
}

func (c *configLoader) send(ctx context.Context) {
	snap := c.latest()
	if c.verdict == nil || !c.due(snap) {
		return
	}
	var err error
	// A ledger that was lost while the file is broken needs the last good config too.
	if good := c.file.Load(); good != nil && c.verdict.GetConfig() == nil && snap.GetConfig() == nil {
		_, err = c.ledger.setConfig(ctx, &internalv1.SetConfigRequest{Config: good.Config})
	}
	var resp *internalv1.SetConfigResponse
	if err == nil {
		resp, err = c.ledger.setConfig(ctx, c.verdict)
	}
	switch {
	case err == nil:
		c.digest, c.agreedAt, c.sendAt = resp.GetConfigDigest(), time.Now(), time.Now().Add(resendInterval)
	case status.Code(err) == codes.InvalidArgument && c.verdict.GetConfig() != nil:
		c.file.Store(c.fallback)
		c.reject(ctx, errors.New(status.Convert(err).Message()))
		c.judgeAgain = time.Now().Add(configureInterval)
	case ctx.Err() == nil:
		c.log.WarnContext(ctx, "cannot send the config", "error", err, "tick", snap.GetTick())
	}
}

func (c *configLoader) due(snap *apiv1.Snapshot) bool {
	if snap.GetConfigDigest() == c.digest {
		c.agreedAt = time.Now()
	}
	if restarted(c.seen, snap) || time.Since(c.agreedAt) >= disputeGrace {
		c.sendAt = time.Time{}
	}
	c.seen = snap
	return !time.Now().Before(c.sendAt)
}
