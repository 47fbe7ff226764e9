// Package research turns a packet of sources into a receipt. Research is design input, never proof.
package research

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
)

// Packet is a tau.research_source_packet.v1.
type Packet struct {
	document.Source
	Schema         string         `json:"schema" is:"required,oneof=tau.research_source_packet.v1"`
	SourceType     string         `json:"source_type" is:"required,oneof=github|manual|paper|video|web"`
	Method         string         `json:"method" is:"required,oneof=arxiv|brave|dogpile|manual|webgpt"`
	Query          string         `json:"query" is:"required"`
	RetrievedAt    string         `json:"retrieved_at" is:"required"`
	Summary        string         `json:"summary" is:"required"`
	Classification string         `json:"classification" is:"required,oneof=design_input|evidence_candidate|implementation_constraint|not_closure_proof"`
	Limitations    []string       `json:"limitations,omitempty"`
	Sources        []Source       `json:"sources" is:"required"`
	Ignored        map[string]any `json:"ignored,omitempty" is:"rest"`
}

// Source is one thing that was read.
type Source struct {
	document.Source
	Title           string         `json:"title" is:"required"`
	URL             string         `json:"url" is:"required"`
	Relevance       string         `json:"relevance" is:"required,oneof=HIGH|MEDIUM|LOW"`
	ClaimsSupported []string       `json:"claims_supported" is:"required"`
	ArxivID         string         `json:"arxiv_id,omitempty" is:"scalars"`
	Ignored         map[string]any `json:"ignored,omitempty" is:"rest"`
}

// Receipt says that a packet is well formed, and nothing about whether it is right.
type Receipt struct {
	Schema         string     `json:"schema"`
	OK             bool       `json:"ok"`
	Status         string     `json:"status"`
	PacketSHA256   digest.Sum `json:"packet_sha256"`
	Use            string     `json:"use"`
	ReviewRequired bool       `json:"review_required"`
	DoesNotProve   []string   `json:"does_not_prove"`
	Packet         Packet     `json:"packet"`
}

// IsWeb reports whether an address can be opened in a browser.
func IsWeb(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// Check validates a packet. Its error is document.Diagnostics.
func Check(d *document.Document) (*Receipt, error) {
	var p Packet
	if d.Root != nil {
		d.Decode(d.Root, &p)
	}
	if _, err := time.Parse(time.DateOnly, fmt.Sprintf("%.10s", p.RetrievedAt)); err != nil && p.RetrievedAt != "" {
		d.Error(p.At("retrieved_at"), "invalid_value", "retrieved_at is not a time", "Write it as 2027-01-31T06:30:00Z.")
	}
	for _, s := range p.Sources {
		u, _ := url.Parse(s.URL)
		switch {
		case s.URL == "":
		case !IsWeb(s.URL) && p.Method != "manual":
			d.Error(s.At("url"), "invalid_value", fmt.Sprintf("%.80q is not a web address", s.URL), "Give the whole URL.")
		case p.Method == "arxiv" && (s.ArxivID == "" || !strings.HasSuffix("."+u.Hostname(), ".arxiv.org")):
			d.Error(
				s.At("url"),
				"invalid_value",
				"the method arxiv needs an arxiv_id and an arxiv.org URL for each source",
				"Add them, or change the method.",
			)
		}
	}
	if d.Diagnostics.HasErrors() {
		return nil, d.Diagnostics.Sorted(d.Path)
	}
	return &Receipt{
		Schema:         "tau.research_source_receipt.v1",
		OK:             true,
		Status:         "PASS",
		PacketSHA256:   digest.Of(d.Raw),
		Use:            "design_input",
		ReviewRequired: true,
		DoesNotProve:   []string{"that the sources say what the packet claims, or are right", "that any work is done: research meets no check"},
		Packet:         p,
	}, nil
}
