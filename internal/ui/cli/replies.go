package cli

// This file has what --json prints for the commands that do not print a receipt or a reply of the service as it is.

import (
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/internal/landing"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/internal/setup/doctor"
	"github.com/tau-run/tau-run/internal/tau/proof"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor/executortest"
	"github.com/tau-run/tau-run/watchdog"
)

// failureReply is an error.
type failureReply struct {
	OK          bool                 `json:"ok"`
	Error       *problem.Problem     `json:"error,omitempty"`
	Diagnostics contract.Diagnostics `json:"diagnostics,omitempty"`
}

// doneReply is for a change that has nothing more to say.
type doneReply struct {
	OK bool `json:"ok"`
}

// validateReply is what validate has found.
type validateReply struct {
	OK          bool                 `json:"ok"`
	Diagnostics contract.Diagnostics `json:"diagnostics"`
}

// planReply is the worst case of each contract, and of all.
type planReply struct {
	OK          bool                 `json:"ok"`
	Plans       []plan               `json:"plans"`
	Total       contract.Bounds      `json:"total"`
	Diagnostics contract.Diagnostics `json:"diagnostics"`
	USDPerDay   float64              `json:"usd_per_day,omitempty"`
}

// submitReply is what has been put in the inbox.
type submitReply struct {
	OK      bool     `json:"ok"`
	Batch   string   `json:"batch,omitempty"`
	Entries []string `json:"entries"`
}

// watchReply is how each entry of the inbox was filed.
type watchReply struct {
	OK      bool            `json:"ok"`
	Entries []inbox.Outcome `json:"entries"`
}

// statReply is a change without its lines.
type statReply struct {
	Kind   view.ChangeKind  `json:"kind"`
	Reason string           `json:"reason"`
	Review *review.Standing `json:"review"`
	Files  []view.FileStat  `json:"files"`
}

// landReply is a report for each branch that was landed on.
type landReply struct {
	OK       bool              `json:"ok"`
	Landings []*landing.Report `json:"landings"`
}

// viewReply is where the viewer is.
type viewReply struct {
	OK  bool   `json:"ok"`
	URL string `json:"url"`
	PID int    `json:"pid"`
}

// doctorReply is what the machine has and lacks.
type doctorReply struct {
	OK     bool             `json:"ok"`
	Checks []doctor.Finding `json:"checks"`
}

// pruneReply is what has been removed, or would be.
type pruneReply struct {
	OK     bool              `json:"ok"`
	DryRun bool              `json:"dry_run"`
	Pruned []watchdog.Pruned `json:"pruned"`
}

// scheduleReply is the crontab entry or the units of the watchdog.
type scheduleReply struct {
	OK      bool   `json:"ok"`
	Applied bool   `json:"applied"`
	Text    string `json:"text"`
}

// versionReply is which build this is.
type versionReply struct {
	Version        string `json:"version"`
	Commit         string `json:"commit"`
	Modified       bool   `json:"modified"`
	Go             string `json:"go"`
	Platform       string `json:"platform"`
	DiskFormat     int    `json:"disk_format"`
	PluginProtocol uint   `json:"plugin_protocol"`
}

// listedPlugin is one plugin, with an error if it cannot describe itself.
type listedPlugin struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Error string `json:"error,omitempty"`
	*pluginFacts
}

// pluginFacts is what a plugin says of itself.
type pluginFacts struct {
	Version    string     `json:"version"`
	SHA256     digest.Sum `json:"sha256"`
	ConfigKeys []string   `json:"config_keys"`
}

// installReply is the plugin that has been pinned.
type installReply struct {
	OK      bool       `json:"ok"`
	Name    string     `json:"name"`
	Version string     `json:"version"`
	SHA256  digest.Sum `json:"sha256"`
}

// scaffoldReply is where a new plugin is, and the commands that try it.
type scaffoldReply struct {
	OK   bool   `json:"ok"`
	Dir  string `json:"dir"`
	Next string `json:"next"`
}

// conformanceReply is how a plugin has done in each test.
type conformanceReply struct {
	OK    bool                   `json:"ok"`
	Tests []executortest.Outcome `json:"tests"`
}

// feedbackReply is a graded opinion, and how each model has done.
type feedbackReply struct {
	Item   *opinion.Item     `json:"item"`
	Models []*opinion.Return `json:"models"`
}

// backendReply is the model that the colleague would ask.
type backendReply struct {
	Engine  string `json:"engine"`
	Model   string `json:"model"`
	BaseURL string `json:"base_url"`
	Note    string `json:"note"`
}

// browserReply is the Chrome that WebGPT uses.
type browserReply struct {
	OK      bool   `json:"ok"`
	Started bool   `json:"started"`
	PID     int    `json:"pid"`
	Profile string `json:"profile"`
}

// listedWorkflow is one of the built-in workflows.
type listedWorkflow struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
}

// workflowReply is all of one workflow.
type workflowReply struct {
	Name      string              `json:"name"`
	Summary   string              `json:"summary"`
	Chart     string              `json:"chart"`
	Variables []contract.Variable `json:"variables"`
	Source    string              `json:"source"`
}

// proofStatusReply is what the latest receipts show.
type proofStatusReply struct {
	OK     bool             `json:"ok"`
	Sanity []doctor.Finding `json:"sanity"`
	Proof  proof.Status     `json:"proof"`
}

// proofIndexReply is the index that has been written.
type proofIndexReply struct {
	OK       bool   `json:"ok"`
	Path     string `json:"path"`
	Receipts int    `json:"receipts"`
}
