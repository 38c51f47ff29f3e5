//go:build e2e

package kuberay_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/tickscale/tickscale/test/internal/harness"
)

type volume struct {
	Name   string
	Secret *struct {
		SecretName string
		Items      []struct{ Key, Path string }
	}
}

type probe struct {
	HTTPGet struct {
		Path string
		Port any
	}
}

// node is the kubelet and the DNS for tickscale's own Pods. It acts only in sync, so a test sets the order of events.
// Each container runs as its Pod's user, on a loopback address of its own, in a root that holds only its program and volumes.
type node struct {
	*cluster
	t       *testing.T
	api     dynamic.Interface
	image   string              // every root is made of links to its files, /etc/hosts among them
	pods    map[string]*running // by UID
	started int
}

type running struct {
	pod
	*harness.Process
	ip    string
	ready bool
}

func startNode(t *testing.T, c *cluster) *node {
	api, err := dynamic.NewForConfig(c.restFor(adminToken))
	must(t, err)
	n := &node{cluster: c, t: t, api: api, image: t.TempDir(), pods: map[string]*running{}}
	for _, program := range []string{harness.Binary(t), etcdProgram(t)} {
		harness.Run(t, harness.Command(nil, "install", "-D", program, filepath.Join(n.image, "bin", filepath.Base(program))))
		for _, library := range harness.Libraries(t, program) {
			harness.Run(t, harness.Command(nil, "install", "-D", library, filepath.Join(n.image, library)))
		}
	}
	n.write(filepath.Join(n.image, "etc", "hosts"), nil)
	return n
}

func (n *node) write(path string, data []byte) {
	must(n.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(n.t, os.WriteFile(path, data, 0o644))
}

func (n *node) list(resource string, items any) {
	list, err := n.api.Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).Namespace(n.name).List(n.t.Context(), metav1.ListOptions{})
	must(n.t, err)
	data, err := json.Marshal(list.Items)
	must(n.t, err)
	must(n.t, json.Unmarshal(data, items))
}

func (n *node) secret(name, key string) []byte {
	var secret struct{ Data map[string][]byte }
	if n.get(n.t, &secret, "secret", name); secret.Data[key] == nil {
		n.t.Fatalf("Secret %s has no %s", name, key)
	}
	return secret.Data[key]
}

// sync starts the Pods that admit lets through, ends the deleted ones, and says which that run fail a probe.
func (n *node) sync(admit func(pod) bool) error {
	var pods []pod
	n.list("pods", &pods)
	for uid, r := range n.pods {
		if !slices.ContainsFunc(pods, func(p pod) bool { return p.Metadata.UID == uid }) {
			if delete(n.pods, uid); r.Running() && r.Stop() > 0 {
				n.t.Errorf("Pod %s did not stop cleanly:\n%s", r.Metadata.Name, r.Output())
			}
		}
	}
	var errs []error
	for _, p := range pods {
		if p.group() == "" && n.pods[p.Metadata.UID] == nil && admit(p) {
			n.started++
			r := &running{pod: p, ip: fmt.Sprint("127.0.1.", n.started)}
			n.pods[p.Metadata.UID] = r
			n.publish()
			r.Process = n.run(p, p.Spec.Containers[0], r.ip)
		}
	}
	for _, r := range n.pods {
		if !r.Running() {
			n.t.Fatalf("Pod %s has exited", r.Metadata.Name)
		}
		c := r.Spec.Containers[0]
		err := errors.Join(r.probe(c.LivenessProbe), r.probe(c.ReadinessProbe))
		if errs = append(errs, err); err == nil && !r.ready {
			r.ready = true
			n.kubelet.setStatus(r.Metadata.Name, `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`)
		}
	}
	n.publish()
	return errors.Join(errs...)
}

func (r *running) probe(p *probe) error {
	port, path := p.HTTPGet.Port, p.HTTPGet.Path
	for _, named := range r.Spec.Containers[0].Ports {
		if port == named.Name {
			port = named.ContainerPort
		}
	}
	if r.component() == "etcd" && *newEtcd == "" {
		path = "/health" // the packaged etcd is older than /livez and /readyz
	}
	if _, err := harness.Get(&http.Client{Timeout: time.Second}, fmt.Sprintf("http://%s:%v%s", r.ip, port, path)); err != nil {
		return fmt.Errorf("%s: %w", r.Metadata.Name, err)
	}
	return nil
}

func (p pod) component() string { return p.Metadata.Labels["app.kubernetes.io/component"] }

// publish gives each Service's name the addresses of its Pods, by the rules of a headless one.
func (n *node) publish() {
	var services []struct {
		Metadata struct{ Name string }
		Spec     struct {
			Selector                 labels.Set
			PublishNotReadyAddresses bool
		}
	}
	n.list("services", &services)
	var lines []string
	for _, s := range services {
		for _, r := range append(slices.Collect(maps.Values(n.pods)), &running{pod: n.head, ip: apiHost, ready: true}) {
			if s.Spec.Selector.AsSelector().Matches(labels.Set(r.Metadata.Labels)) && (r.ready || s.Spec.PublishNotReadyAddresses) {
				lines = append(lines, r.ip+" "+s.Metadata.Name+"\n")
				if r.Spec.Subdomain == s.Metadata.Name {
					lines = append(lines, r.ip+" "+r.Spec.Hostname+"."+s.Metadata.Name+"\n")
				}
			}
		}
	}
	slices.Sort(lines)
	hosts, text := filepath.Join(n.image, "etc", "hosts"), strings.Join(lines, "")
	if old, _ := os.ReadFile(hosts); string(old) != text {
		n.write(hosts, []byte(text))
	}
}

func (n *node) run(p pod, c container, ip string) *harness.Process {
	root := filepath.Join(n.t.TempDir(), "root")
	harness.Run(n.t, harness.Command(nil, "cp", "-al", n.image, root))
	must(n.t, os.Chmod(root, 0o755))
	user := p.Spec.SecurityContext.RunAsUser
	if user == 0 {
		user = 65532 // the image's
	}
	n.mount(p, c, root, user)

	args, env := p.line(c)
	if len(c.Command) == 0 {
		args = append([]string{"tickscale"}, args...) // the image's entry point
	}
	for _, e := range c.Env {
		if ref := e.ValueFrom.SecretKeyRef; ref.Name != "" {
			env = append(env, e.Name+"="+string(n.secret(ref.Name, ref.Key)))
		}
	}
	for _, from := range c.EnvFrom {
		var configMap struct{ Data map[string]string }
		n.get(n.t, &configMap, "configmap", from.ConfigMapRef.Name)
		for name, value := range configMap.Data {
			env = slices.Insert(env, 0, name+"="+value)
		}
	}
	for _, words := range [][]string{args, env} {
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "0.0.0.0", ip)
		}
	}
	cmd := harness.Command(nil, "chroot", append([]string{fmt.Sprintf("--userspec=%d:%[1]d", user), root}, args...)...)
	cmd.Env = append(env, "PATH=/bin", "KUBERNETES_SERVICE_HOST="+apiHost, "KUBERNETES_SERVICE_PORT="+apiPort)
	return harness.Start(n.t, p.Metadata.Name, cmd)
}

// mount writes out a container's Secrets and service account. Any other volume is an empty folder.
func (n *node) mount(p pod, c container, root string, user int) {
	for _, m := range c.VolumeMounts {
		dir := filepath.Join(root, m.MountPath)
		secret := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == m.Name })].Secret
		if secret == nil {
			must(n.t, errors.Join(os.MkdirAll(dir, 0o755), os.Chown(dir, user, user)))
			continue
		}
		for _, item := range secret.Items {
			n.write(filepath.Join(dir, item.Path), n.secret(secret.SecretName, item.Key))
		}
	}
	if mounted := p.Spec.AutomountServiceAccountToken; mounted == nil || *mounted {
		ca, err := os.ReadFile(n.caFile)
		must(n.t, err)
		for name, text := range map[string]string{"ca.crt": string(ca), "namespace": n.name, "token": n.token(n.t, p.Spec.ServiceAccountName)} {
			n.write(filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount", name), []byte(text))
		}
	}
}

// copies returns the running Pods of a component, by name.
func (n *node) copies(component string) []*running {
	all := slices.SortedFunc(maps.Values(n.pods), func(a, b *running) int { return strings.Compare(a.Metadata.Name, b.Metadata.Name) })
	return slices.DeleteFunc(all, func(r *running) bool { return r.component() != component })
}
