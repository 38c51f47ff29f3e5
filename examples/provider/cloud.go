package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// startGap keeps raylets on one host from taking the same socket name.
const startGap = 5 * time.Second

// cloud stands where a real cloud's SDK would. A real one outlives the provider, and holds the keys as tokens or tags.
type cloud struct {
	ctx     context.Context
	command []string
	running sync.WaitGroup

	mu        sync.Mutex
	machines  map[string]*machine // by id, also once they have ended
	nextStart time.Time
}

type machine struct {
	info    *apiv1.Machine
	cluster string
	stop    context.CancelFunc
	ended   bool
}

func newCloud(ctx context.Context, command []string) *cloud {
	return &cloud{ctx: ctx, command: command, machines: map[string]*machine{}}
}

// create needs only the request's resources and labels. A real cloud would also be told what its listing says.
func (c *cloud) create(key string, req *apiv1.LaunchRequest) (*apiv1.Machine, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := "machine-" + key
	if m := c.machines[id]; m != nil {
		return m.info, nil
	}
	env, err := environment(id, req.GetNodeType(), req.GetType())
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(c.command[0]); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(c.ctx)
	m := &machine{cluster: req.GetClusterName(), stop: stop, info: &apiv1.Machine{
		Id: id, Key: key, NodeType: req.GetNodeType(), Offering: req.GetOffering(), LaunchDigest: req.GetType().GetLaunchDigest(),
	}}
	c.machines[id] = m
	delay := max(0, time.Until(c.nextStart))
	c.nextStart = time.Now().Add(delay + startGap)
	c.running.Go(func() {
		log.Printf("%s has ended: %v", id, c.run(ctx, delay, env))
		c.mu.Lock()
		defer c.mu.Unlock()
		m.ended = true
	})
	return m.info, nil
}

// environment tells Ray what the node is. RAY_CLOUD_INSTANCE_ID is the only link from the node to its machine.
func environment(id, typeName string, nodeType *apiv1.NodeType) ([]string, error) {
	resources, err := json.Marshal(nodeType.GetResources())
	env := append(os.Environ(), "RAY_CLOUD_INSTANCE_ID="+id, "RAY_NODE_TYPE_NAME="+typeName, "RAY_OVERRIDE_RESOURCES="+string(resources))
	if err != nil || len(nodeType.GetLabels()) == 0 {
		return env, err
	}
	labels, err := json.Marshal(nodeType.GetLabels())
	return append(env, "RAY_OVERRIDE_LABELS="+string(labels)), err
}

func (c *cloud) run(ctx context.Context, delay time.Duration, env []string) error {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	cmd := exec.CommandContext(ctx, c.command[0], c.command[1:]...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = env, os.Stderr, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}

func (c *cloud) destroy(cluster, id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.machines[id]; m != nil && m.cluster == cluster {
		m.stop()
	}
}

func (c *cloud) list(cluster string) (machines []*apiv1.Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.machines {
		if m.cluster == cluster && !m.ended {
			machines = append(machines, m.info)
		}
	}
	return machines
}
