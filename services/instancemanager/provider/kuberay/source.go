package kuberay

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tickscale/tickscale/internal/config"
)

// Read returns the RayCluster without the parts that scaling changes, so that two reads differ only after an edit.
func (p *Provider) Read(ctx context.Context) ([]byte, error) {
	var object struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Name        string            `json:"name"`
			Namespace   string            `json:"namespace"`
			Annotations map[string]string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec map[string]any `json:"spec"`
	}
	if err := p.api.do(ctx, http.MethodGet, p.api.clusterURL(), nil, &object); err != nil {
		return nil, fmt.Errorf("cannot read RayCluster %s/%s: %w", p.api.namespace, p.api.name, err)
	}
	delete(object.Metadata.Annotations, tickAnnotation)
	delete(object.Metadata.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
	groups, _ := object.Spec["workerGroupSpecs"].([]any)
	for _, g := range groups {
		if fields, ok := g.(map[string]any); ok {
			delete(fields, "replicas")
			delete(fields, "scaleStrategy")
		}
	}
	return json.Marshal(object)
}

// Parse reads what Read returned.
func (p *Provider) Parse(data []byte) (*config.File, error) { return config.FromRayCluster(data) }
