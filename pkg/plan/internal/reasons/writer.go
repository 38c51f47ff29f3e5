// Package reasons turns what has been decided into the rows of a plan, each with a sentence that an operator can act
// on. It decides nothing, so rewording a sentence cannot change a plan.
package reasons

import (
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/plan/internal/arrange"
	"github.com/tickscale/tickscale/pkg/plan/internal/disrupt"
	"github.com/tickscale/tickscale/pkg/plan/internal/input"
)

// Writer writes the rows of one plan.
type Writer struct {
	world   *input.World
	outcome *arrange.Outcome
	fates   *disrupt.Fates

	byFrameworkID map[string]*apiv1.Node // nil until it is needed
}

// NewWriter returns a writer for decisions that are final.
func NewWriter(world *input.World, outcome *arrange.Outcome, fates *disrupt.Fates) *Writer {
	return &Writer{world: world, outcome: outcome, fates: fates}
}
