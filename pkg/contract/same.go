package contract

import "bytes"

// AsksTheSameAs reports whether two contracts are readings of one file with the same values.
// What this machine or this version of tau-run has added to a reading is left out, so that neither makes accepted work run again.
func (c *Contract) AsksTheSameAs(other *Contract) bool {
	return bytes.Equal(c.asked(), other.asked())
}

func (c *Contract) asked() []byte {
	asked := *c
	asked.Bound.ExpressionBudget = 0
	asked.Limits.SearchByDefault = false
	asked.Limits.MaxConcurrency = 0
	asked.Limits.LocalConcurrency = 0
	asked.Nodes = nil
	for _, n := range c.Nodes {
		node := *n
		node.Role = ""
		node.Traits = Traits{}
		asked.Nodes = append(asked.Nodes, &node)
	}
	return JSON(asked)
}
