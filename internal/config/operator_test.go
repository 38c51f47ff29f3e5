package config

import (
	"fmt"
	"strings"
	"testing"
)

const sidecarLines = "autoscalerOptions: {version: v2, command: [tickscale], args: [up]}"

// manifestParts are the places of a manifest that the operator's rules are about. Each is YAML for one line.
type manifestParts struct{ kind, metadata, top, spec, head, variable, pod, group string }

func (m manifestParts) String() string {
	const container = "resources: {limits: {cpu: 1}}"
	open, indent := "", ""
	if key := map[string]string{"RayService": "rayClusterConfig", "RayJob": "rayClusterSpec"}[m.kind]; key != "" {
		open, indent = key+":", "  "
		if m.top == "# next" { // marks the line after it
			open, m.top = open+" # here", ""
		}
	}
	spec := fmt.Sprintf(`
  <<: {enableInTreeAutoscaling: true}
  %s
  headGroupSpec:
    %s
    template:
      spec:
        containers:
        - %s
          env:
          - {name: OTHER, value: "1"}
          %s
  workerGroupSpecs:
  - groupName: g
    %s
    template:
      spec:
        %s
        containers: [{%[3]s}]
`, m.spec, m.head, container, m.variable, m.group, m.pod)
	if m.kind == "" {
		m.kind = rayCluster
	}
	return fmt.Sprintf("kind: %s\nmetadata:\n  name: c\n  %s\nspec:\n  %s\n  %s%s", m.kind, m.metadata, m.top, open, strings.ReplaceAll(spec, "\n", "\n"+indent))
}

func TestWhatTheOperatorWouldDoIsNamed(t *testing.T) {
	const (
		variable = `- {name: RAY_enable_autoscaler_v2, value: "1"} # here`
		settings = "annotations: {tickscale.io/settings: 'max_price_per_hour: 1'} # here"
		applied  = "uid: u\n  "
	)
	for fix, m := range map[string]manifestParts{
		"beside autoscalerOptions.version, and then makes no Pod": {spec: sidecarLines, variable: variable},
		"remove the variable in the same edit":                    {variable: variable},
		"while enableInTreeAutoscaling is off":                    {spec: "enableInTreeAutoscaling: false", variable: variable},
		"any but Never beside autoscalerOptions.version: v2, and": {spec: sidecarLines, pod: "restartPolicy: Always # here"},
		"remove it in the same edit":                              {pod: "restartPolicy: OnFailure # here"},
		"rejects it without autoscalerOptions.version":            {group: "idleTimeoutSeconds: 5 # here"},
		"write [up]":                    {spec: "autoscalerOptions: {command: [/bin/tickscale]} # here"},
		"add --ray=":                    {spec: sidecarLines, head: "rayStartParams: {port: '6380'} # here"},
		"rayVersion is 2.52.0 or later": {spec: "authOptions: {mode: token} # here"},
		"rayVersion is 2.55.0 or later": {spec: "rayVersion: 2.54.0\n  authOptions: {mode: token, enableK8sTokenAuth: true} # here"},
		"deletes every Pod":             {spec: sidecarLines, top: "upgradeStrategy: {type: Recreate} # here"},
		"second whole cluster":          {kind: "RayService", top: "# next"},
		"patch that RayCluster":         {kind: "RayService", top: "upgradeStrategy: {type: None} # here"},
		"RayService's RayCluster":       {kind: "RayService", metadata: applied + settings, spec: sidecarLines},
		"RayJob's RayCluster":           {kind: "RayJob", metadata: applied + settings},
		"idle-cluster termination":      {spec: "idleTerminationOptions: {timeoutSeconds: 60} # here"},
		"resize Pods in place":          {metadata: "annotations: {ray.io/ippr: '{}'} # here"},
	} {
		text := m.String()
		found := false
		for _, w := range mustParse(t, text).Warnings {
			found = found || w.Line == markedLine(t, text) && strings.Contains(w.Message, fix)
		}
		if !found {
			t.Errorf("warnings = %v, want %q on line %d", mustParse(t, text).Warnings, fix, markedLine(t, text))
		}
	}
}

func TestASoundManifestHasNoWarning(t *testing.T) {
	for _, m := range []manifestParts{
		{},
		{spec: sidecarLines, pod: "restartPolicy: Never", group: "idleTimeoutSeconds: 5"},
		{spec: "rayVersion: 2.100.1-py311\n  authOptions: {mode: token, enableK8sTokenAuth: true}"},
		{spec: "autoscalerOptions: {command: [tickscale], args: [up, --ray, 'h:1']}", head: "rayStartParams: {port: '1'}"},
		{spec: sidecarLines, metadata: "uid: u", top: "upgradeStrategy: {type: Recreate}"},
		{kind: "RayService", spec: sidecarLines, metadata: "uid: u"},
		{kind: "RayJob", spec: sidecarLines, metadata: "annotations: {tickscale.io/settings: 'max_price_per_hour: 1'}"},
	} {
		if file := mustParse(t, m.String()); len(file.Warnings) > 0 {
			t.Errorf("warnings = %v, for\n%s", file.Warnings, m)
		}
	}
}
