package app

import (
	"time"

	"github.com/tau-run/tau-run/internal/tau/lane"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Plan is what a contract would do at worst.
type Plan struct {
	DagID string `json:"dag_id"`
	Chart string `json:"chart"`
	// Advice is what route memory knows.
	Advice []string `json:"advice,omitempty"`
	contract.Bounds
}

// Plan runs nothing.
func (s *Service) Plan(c *contract.Contract) Plan {
	return Plan{c.ID, receipt.Chart(c, nil), lane.Advice(s.Runner.Home, c.ID), c.Bounds(time.Now())}
}
