// Package command is the config with which the runner has a command run, be it a node's, a set-up or a check.
// The runner writes it and the plugin that runs commands reads it, so that neither imports the other.
package command

// OutputName is the file, in an order's scratch folder, that TAU_OUTPUT names.
const OutputName = "output.json"

// Config is one command, and the protocol that it speaks.
type Config struct {
	Command []string `json:"command"`
	Handoff *Handoff `json:"handoff,omitempty"`
	Generic *Generic `json:"generic,omitempty"`
	// ExitOnly is for checks and set-up, whose exit code is all that counts.
	ExitOnly bool `json:"exit_only,omitempty"`
}

// Shell is the command for shell text. With -e, it stops at the first command that fails.
func Shell(text string) []string { return []string{"/bin/sh", "-ec", text} }

// Handoff is what Tau's handoff protocol needs beyond the order.
type Handoff struct {
	// Sequential passes the previous node's whole reply on, as Tau's handoff loop does.
	Sequential bool `json:"sequential,omitempty"`
	// RunDir holds evidence that must not be edited, so the node is pointed at copies.
	RunDir           string         `json:"run_dir"`
	Registry         string         `json:"registry"`
	ContractPath     string         `json:"contract_path"`
	ContractSHA256   string         `json:"contract_sha256"`
	RequiredEvidence []string       `json:"required_evidence,omitempty"`
	Node             map[string]any `json:"node,omitempty"`
}

// Generic is what Tau's receipt-file protocol needs beyond the order.
type Generic struct {
	ReceiptPath     string   `json:"receipt_path"`
	WorkOrderSHA256 string   `json:"work_order_sha256,omitempty"`
	GoalHash        string   `json:"goal_hash,omitempty"`
	ContextFrom     []string `json:"context_from,omitempty"`
}
