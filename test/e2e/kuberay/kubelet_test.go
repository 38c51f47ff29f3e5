//go:build e2e

package kuberay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/tickscale/tickscale/test/internal/harness"
)

type pod struct {
	Metadata struct {
		Name, Namespace, UID string
		Labels               map[string]string
		DeletionTimestamp    *time.Time
	}
	Spec struct {
		ServiceAccountName, Hostname, Subdomain string
		AutomountServiceAccountToken            *bool
		SecurityContext                         struct{ RunAsUser int }
		Containers                              []container
		Volumes                                 []volume
		SchedulingGates                         []struct{ Name string }
	}
}

type container struct {
	Name          string
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef     struct{ FieldPath string }
			SecretKeyRef struct{ Name, Key string }
		}
	}
	EnvFrom      []struct{ ConfigMapRef struct{ Name string } }
	VolumeMounts []struct{ Name, MountPath string }
	Ports        []struct {
		Name          string
		ContainerPort int
	}
	LivenessProbe, ReadinessProbe *probe
}

func (p pod) group() string { return p.Metadata.Labels["ray.io/group"] }

// serviceName matches the names of Services, all of which are this host.
var serviceName = regexp.MustCompile(`[a-z0-9-]+\.[a-z0-9-]+\.svc\.cluster\.local`)

// line returns a container's command line and variables, as a kubelet would make them.
func (p pod) line(c container) (args, env []string) {
	fields := map[string]string{"metadata.name": p.Metadata.Name, "metadata.namespace": p.Metadata.Namespace}
	for name, value := range p.Metadata.Labels {
		fields["metadata.labels['"+name+"']"] = value
	}
	var references []string
	for _, e := range c.Env {
		value := serviceName.ReplaceAllString(e.Value+fields[e.ValueFrom.FieldRef.FieldPath], apiHost)
		env, references = append(env, e.Name+"="+value), append(references, "$("+e.Name+")", value)
	}
	for _, arg := range slices.Concat(c.Command, c.Args) {
		args = append(args, serviceName.ReplaceAllString(strings.NewReplacer(references...).Replace(arg), apiHost))
	}
	return args, env
}

// kubelet binds each Ray Pod of a namespace and runs its first container as a process of this host.
// It leaves gated Pods and those of group "unschedulable" without a node, and never starts those of group "slow".
type kubelet struct {
	t       *testing.T
	api     dynamic.ResourceInterface
	env     []string
	logs    string
	running sync.WaitGroup
	turn    sync.Mutex  // raylets on one host start one at a time
	full    atomic.Bool // leaves new Pods without a node

	mu    sync.Mutex
	pods  map[string]pod // that exist
	ever  map[string]pod
	stops map[string]context.CancelFunc
}

func startKubelet(t *testing.T, n namespace, env []string) *kubelet {
	client, err := dynamic.NewForConfig(n.restFor(adminToken))
	must(t, err)
	k := &kubelet{
		t: t, env: env, logs: t.TempDir(), pods: map[string]pod{}, ever: map[string]pod{}, stops: map[string]context.CancelFunc{},
		api: client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "pods"}).Namespace(n.name),
	}
	events, err := k.api.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	must(t, err)
	k.running.Go(func() {
		for event := range events.ResultChan() {
			k.see(event)
		}
		if t.Context().Err() == nil {
			t.Error("the watch of Pods has ended")
		}
	})
	t.Cleanup(k.running.Wait)
	return k
}

func (k *kubelet) see(event watch.Event) {
	var p pod
	if data, err := json.Marshal(event.Object); event.Type == watch.Error || err != nil || json.Unmarshal(data, &p) != nil || p.group() == "" {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	name := p.Metadata.Name
	if k.stops[name] == nil {
		ctx, stop := context.WithCancel(k.t.Context())
		k.stops[name] = stop
		k.running.Go(func() { k.serve(ctx, p) })
	}
	k.pods[name], k.ever[name] = p, p
	if event.Type == watch.Deleted {
		delete(k.pods, name)
	}
	if event.Type == watch.Deleted || p.Metadata.DeletionTimestamp != nil {
		k.stops[name]()
	}
}

// serve sees a Pod through its life. A call about a Pod fails once it has gone, which is no error here.
func (k *kubelet) serve(ctx context.Context, p pod) {
	name := p.Metadata.Name
	if p.group() == "unschedulable" {
		k.setStatus(name, `{"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes are available"}]}`)
		return
	}
	if len(p.Spec.SchedulingGates) > 0 || k.full.Load() {
		return
	}
	_, _ = k.api.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Binding", "metadata": map[string]any{"name": name}, "target": map[string]any{"name": "this-host"},
	}}, metav1.CreateOptions{}, "binding")
	if p.group() != "slow" {
		k.run(ctx, p)
	}
	<-ctx.Done()
	_ = k.api.Delete(k.t.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
}

func (k *kubelet) setStatus(name, status string) {
	_, _ = k.api.Patch(k.t.Context(), name, types.MergePatchType, []byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "status")
}

func (k *kubelet) run(ctx context.Context, p pod) {
	name := p.Metadata.Name
	log, err := os.Create(filepath.Join(k.logs, name))
	if err != nil {
		k.t.Error(err)
		return
	}
	defer log.Close()
	args, env := p.line(p.Spec.Containers[0])
	cmd := harness.Command(slices.Concat(k.env, env, []string{"PYTHONUNBUFFERED=1"}), args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}

	// A worker's init container would wait for the head.
	for p.group() != "headgroup" && ctx.Err() == nil && !slices.ContainsFunc(k.names("headgroup"), k.isUp) {
		time.Sleep(50 * time.Millisecond)
	}
	<-k.start(ctx, name, cmd)
}

// start returns once Ray is up, with a channel that is closed when it has exited.
func (k *kubelet) start(ctx context.Context, name string, cmd *exec.Cmd) <-chan struct{} {
	k.turn.Lock()
	defer k.turn.Unlock()
	if ctx.Err() != nil {
		return ctx.Done()
	}
	if err := cmd.Start(); err != nil {
		k.t.Error(err)
		return ctx.Done()
	}
	exited, exit := context.WithCancel(context.Background())
	kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	spare := context.AfterFunc(ctx, kill)
	k.running.Go(func() {
		defer exit()
		_ = cmd.Wait()
		if spare() {
			kill()
			k.t.Logf("Pod %s has exited:\n%s", name, k.log(name))
			k.setStatus(name, `{"phase": "Failed"}`)
		}
	})
	k.setStatus(name, `{"phase": "Running", "podIP": "127.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]}`)
	for exited.Err() == nil && !k.isUp(name) {
		time.Sleep(50 * time.Millisecond)
	}
	return exited.Done()
}

func (k *kubelet) log(name string) string {
	data, _ := os.ReadFile(filepath.Join(k.logs, name)) // missing until it starts
	return string(data)
}

func (k *kubelet) isUp(name string) bool { return strings.Contains(k.log(name), "Ray runtime started") }

func namesIn(pods map[string]pod, group string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pods)), func(name string) bool { return pods[name].group() != group })
}

// names are those of the group's Pods that exist.
func (k *kubelet) names(group string) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return namesIn(k.pods, group)
}

// made counts the Pods that the group has ever had.
func (k *kubelet) made(group string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(namesIn(k.ever, group))
}

func (k *kubelet) pod(name string) pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.ever[name]
}

func (k *kubelet) await(t *testing.T, group string, count int) (names []string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%d Pods of group %s", count, group), func() error {
		if names = k.names(group); len(names) != count {
			return fmt.Errorf("there are %v", names)
		}
		return nil
	})
	return names
}
