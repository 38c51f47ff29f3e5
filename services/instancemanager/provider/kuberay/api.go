package kuberay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// podsPerPage bounds the memory that a list takes.
const podsPerPage = "250"

// api makes the three calls that we need. It decodes only the fields that we use, since a Pod is large.
type api struct {
	client          *http.Client
	server          *url.URL
	namespace, name string
}

func newAPI(opts Options) (*api, error) {
	for _, name := range []string{opts.Namespace, opts.Name} {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("%q cannot be the name or the namespace of a RayCluster", name)
		}
	}
	cfg := rest.CopyConfig(opts.REST)
	cfg.UserAgent = "tickscale" // also the name of the fields' manager
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(cfg)
	return &api{client: client, server: server, namespace: opts.Namespace, name: opts.Name}, err
}

func (a *api) clusterURL() *url.URL {
	return a.server.JoinPath("apis/ray.io/v1/namespaces", a.namespace, "rayclusters", a.name)
}

func (a *api) cluster(ctx context.Context) (*rayCluster, error) {
	rc := &rayCluster{}
	return rc, a.do(ctx, http.MethodGet, a.clusterURL(), nil, rc)
}

func (a *api) patch(ctx context.Context, operations []operation) error {
	body, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	return a.do(ctx, http.MethodPatch, a.clusterURL(), body, &struct{}{})
}

// workers lists the cluster's worker Pods at one moment. A failed page voids the list.
func (a *api) workers(ctx context.Context) ([]pod, error) {
	var pods []pod
	target := a.server.JoinPath("api/v1/namespaces", a.namespace, "pods")
	query := url.Values{"labelSelector": {"ray.io/cluster=" + a.name + ",ray.io/node-type=worker"}, "limit": {podsPerPage}}
	for {
		var page struct {
			Kind     string
			Metadata struct{ Continue string }
			Items    []pod
		}
		target.RawQuery = query.Encode()
		if err := a.do(ctx, http.MethodGet, target, nil, &page); err != nil {
			return nil, err
		} else if page.Kind != "PodList" {
			return nil, errors.New("the API server's answer is not a list of Pods")
		}
		if pods = append(pods, page.Items...); page.Metadata.Continue == "" {
			return pods, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

func (a *api) do(ctx context.Context, method string, target *url.URL, body []byte, answer any) error {
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	if body != nil {
		req.Header.Set("Content-Type", "application/json-patch+json")
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return refusalOf(resp)
	}
	decoder := json.NewDecoder(resp.Body)
	decoder.UseNumber()
	if err := decoder.Decode(answer); err != nil {
		return fmt.Errorf("reading the API server's answer: %w", err)
	}
	_, err = io.Copy(io.Discard, resp.Body) // so that the connection is used again
	return err
}

// refusal is an answer of the API server's other than OK.
type refusal struct {
	code  int
	cause provider.Error
}

func (r *refusal) Error() string { return r.cause.Message }
func (r *refusal) Unwrap() error { return &r.cause }

func refusalOf(resp *http.Response) error {
	var status struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&status) // a proxy may answer with anything
	class := apiv1.Failure_UNKNOWN_OUTCOME
	switch resp.StatusCode {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		class = apiv1.Failure_CONFIGURATION
	case http.StatusTooManyRequests:
		class = apiv1.Failure_THROTTLED
	}
	message := "the API server says: " + cmp.Or(strings.TrimSpace(status.Message), resp.Status)
	return &refusal{resp.StatusCode, provider.Error{Class: class, Message: message}}
}

// lostRace says whether a patch may have failed only because its object had changed. A failed test gives 422, with no detail.
func lostRace(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && (r.code == http.StatusConflict || r.code == http.StatusUnprocessableEntity)
}
