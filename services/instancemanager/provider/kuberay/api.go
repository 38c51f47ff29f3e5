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

const (
	// podsPerPage bounds the memory that a list takes.
	podsPerPage = "250"
	jsonType    = "application/json"
)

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

type podPage struct {
	Kind     string
	Metadata struct{ Continue string }
	Items    []pod
}

// workers lists the cluster's worker Pods at one moment. A failed page voids the list.
func (a *api) workers(ctx context.Context) ([]pod, error) {
	var pods []pod
	var buffer bytes.Buffer
	target := a.server.JoinPath("api/v1/namespaces", a.namespace, "pods")
	query := url.Values{"labelSelector": {"ray.io/cluster=" + a.name + ",ray.io/node-type=worker"}, "limit": {podsPerPage}}
	for {
		target.RawQuery = query.Encode()
		page, err := a.page(ctx, target, &buffer)
		if err != nil {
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

// page also takes JSON, which a proxy before the API server may insist on.
func (a *api) page(ctx context.Context, target *url.URL, buffer *bytes.Buffer) (page podPage, err error) {
	resp, err := a.send(ctx, http.MethodGet, target, protobufType+", "+jsonType, nil)
	if err != nil {
		return page, err
	}
	defer resp.Body.Close()
	buffer.Reset()
	_, err = buffer.ReadFrom(resp.Body)
	switch body := buffer.Bytes(); {
	case err != nil:
	case bytes.HasPrefix(body, []byte(protobufMagic)):
		err = page.readProtobuf(body)
	default:
		err = json.Unmarshal(body, &page)
	}
	if err != nil {
		return podPage{}, fmt.Errorf("reading the API server's answer: %w", err)
	}
	return page, nil
}

// send returns an answer only if it is OK.
func (a *api) send(ctx context.Context, method string, target *url.URL, accept string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", accept)
	if body != nil {
		req.Header.Set("Content-Type", "application/json-patch+json")
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, refusalOf(resp)
	}
	return resp, nil
}

func (a *api) do(ctx context.Context, method string, target *url.URL, body []byte, answer any) error {
	resp, err := a.send(ctx, method, target, jsonType, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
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
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<16)) // the status code will do if the rest is lost
	status := struct{ Message string }{statusMessage(body)}
	_ = json.Unmarshal(body, &status) // a proxy may answer with anything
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
