package adapter

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/adapter/internal/python"
	"github.com/tickscale/tickscale/services/instancemanager/provider/adapter/internal/secrets"
)

// rayBackend is the Backend that calls Ray's own code, in the adapter.
type rayBackend struct {
	adapter  *python.Supervisor
	stderr   *logFile
	logDir   string
	ec2Class func(code string) apiv1.Failure_Class

	mu      sync.Mutex
	secrets secrets.Set
	learnt  *config.File
}

// openRay starts the adapter, and has it make the provider, so that a missing SDK is named at once.
func openRay(ctx context.Context, file *config.File, env provider.Env, dir string, aws AWS) (*rayBackend, error) {
	b := &rayBackend{logDir: filepath.Join(dir, "logs"), ec2Class: aws.ClassOf}
	opts := python.Options{Script: filepath.Join(dir, "tickscale_adapter.py"), Env: adapterEnv(traitsOf(file)), Log: env.Log}
	for _, variable := range os.Environ() {
		b.secrets.AddText(variable)
	}
	err := errors.Join(os.MkdirAll(b.logDir, 0o700), os.WriteFile(opts.Script, python.Source, 0o600))
	if err == nil {
		b.stderr, err = openLog(filepath.Join(dir, "adapter.log"), b.hide)
	}
	if err != nil {
		return nil, err
	}
	opts.Python, opts.Stderr = env.RayPython, b.stderr
	b.adapter = python.New(opts)
	if err := b.call(ctx, file, python.Request{Op: "open", Lane: "list", Args: struct{}{}}, new(struct{})); err != nil {
		b.close()
		if strings.HasPrefix(err.Error(), "ImportError") || strings.HasPrefix(err.Error(), "ModuleNotFoundError") {
			return nil, provider.BadInput(fmt.Errorf(
				"the %s provider needs a module that %s lacks, so install it there: %w", file.Provider.Type, opts.Python, err))
		}
		return nil, fmt.Errorf("cannot open Ray's %s provider with %s: %w", file.Provider.Type, opts.Python, err)
	}
	return b, nil
}

// adapterEnv leaves out our own variables, which may hold tokens.
func adapterEnv(t traits) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TICKSCALE_") })
	if t.pool {
		// Ray waits 15 minutes for a machine to boot, but these hosts are up or not. The user's own value comes later, and wins.
		env = slices.Insert(env, 0, "AUTOSCALER_NODE_START_WAIT_S=60")
	}
	return env
}

func (b *rayBackend) close() {
	b.adapter.Close()
	b.stderr.close()
}

func (b *rayBackend) List(ctx context.Context, file *config.File, expected []string) (list List, err error) {
	args := map[string]any{"expected": append([]string{}, expected...)}
	err = b.call(ctx, file, python.Request{Op: "list", Lane: "list", Args: args}, &list)
	return list, err
}

func (b *rayBackend) Create(ctx context.Context, file *config.File, nodeType string, count int, request string) ([]string, error) {
	removeOldLogs(b.logDir)
	var made struct{ IDs []string }
	args := map[string]any{"node_type": nodeType, "count": count, "request": request}
	if err := b.call(ctx, file, python.Request{Op: "create", Lane: "create " + nodeType, Args: args}, &made); err != nil {
		return nil, classify(err, b.ec2Class)
	}
	if len(made.IDs) == 0 {
		return nil, nil // some providers answer so whatever they have made
	}
	return made.IDs, nil
}

func (b *rayBackend) Update(ctx context.Context, file *config.File, node Node, headIP string) error {
	log, err := openLog(filepath.Join(b.logDir, url.PathEscape(node.ID)+".log"), b.hide)
	if err != nil {
		return err
	}
	defer log.close()
	fmt.Fprintf(log, "[set-up as %s, begun at %s]\n", node.Tags.NodeType, time.Now().UTC().Format(time.RFC3339))
	args := map[string]any{
		"node_id": node.ID, "node_type": node.Tags.NodeType, "instance_type": instanceType(file.Launch[node.Tags.NodeType]),
		"head_ip": headIP, "skip": file.OwnMount,
	}
	switch err := b.call(ctx, file, python.Request{Op: "update", Lane: laneOf("update", node), Args: args, Output: log}, new(struct{})); {
	case errors.Is(err, python.ErrCutShort):
		fmt.Fprintln(log, "\n[cut short]")
		return fmt.Errorf("%w: %s", ErrCutShort, strings.TrimPrefix(err.Error(), python.ErrCutShort.Error()+": "))
	case err != nil:
		return fmt.Errorf("its set-up failed (%.300s)%s", err.Error(), log.quote())
	}
	fmt.Fprintln(log, "\n[done]")
	return nil
}

// Terminate uses several lanes where it can, since such a provider waits for each machine before it ends the next.
func (b *rayBackend) Terminate(ctx context.Context, file *config.File, nodes []Node) (map[string]error, error) {
	t, byLane := traitsOf(file), map[string]map[string]string{}
	for _, node := range nodes {
		lane := ""
		if t.lanes {
			lane = laneOf("terminate", node)
		}
		if byLane[lane] == nil {
			byLane[lane] = map[string]string{}
		}
		byLane[lane][node.ID] = node.Tags.NodeType
	}
	var calls sync.WaitGroup
	var mu sync.Mutex
	failed := map[string]error{}
	for lane, types := range byLane {
		calls.Go(func() {
			var result struct{ Failed map[string]string }
			args := map[string]any{"nodes": types, "stop_ray": t.pool && !t.noUpdates}
			err := b.call(ctx, file, python.Request{Op: "terminate", Lane: lane, Args: args}, &result)
			mu.Lock()
			defer mu.Unlock()
			for id := range types {
				if cause, stays := result.Failed[id]; stays {
					failed[id] = errors.New(b.hide(cause))
				} else if err != nil {
					failed[id] = err
				}
			}
		})
	}
	calls.Wait()
	return failed, nil
}

// laneOf spreads one kind of work over a few provider objects, each of which takes some megabytes.
func laneOf(work string, node Node) string {
	const lanes = 8
	return fmt.Sprint(work, " ", crc32.ChecksumIEEE([]byte(node.ID))%lanes)
}

func (b *rayBackend) call(ctx context.Context, file *config.File, request python.Request, result any) error {
	b.learn(file)
	request.Config, request.Cluster = file.Text, file.Config.GetClusterName()
	if !traitsOf(file).lanes {
		request.Lane = ""
	}
	err := b.adapter.Call(ctx, request, result)
	if raised, ok := errors.AsType[*python.Error](err); ok {
		raised.Message = b.hide(raised.Message)
	} else if err != nil && request.Op == "open" {
		err = fmt.Errorf("%w%s", err, b.stderr.quote())
	}
	return err
}

// learn adds a config's secrets to those of the configs before it.
func (b *rayBackend) learn(file *config.File) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.learnt == file {
		return
	}
	b.learnt = file
	b.secrets.AddTree(file.Provider.Settings)
	for _, launch := range file.Launch {
		b.secrets.AddTree(launch.NodeConfig)
		texts := slices.Concat(launch.InitializationCommands, launch.SetupCommands, launch.StartCommands)
		if launch.Docker != nil {
			texts = append(texts, launch.Docker.RunOptions...)
		}
		for _, text := range texts {
			b.secrets.AddText(text)
		}
	}
}

func (b *rayBackend) hide(text string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.secrets.Hide(text)
}
