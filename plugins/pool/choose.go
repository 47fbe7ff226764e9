package pool

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/executor"
)

var defaultKeywords = map[string][]string{
	"dora":     {"content", "copy", "naming", "name", "visual", "social media"},
	"trading":  {"market", "price", "sentiment", "trading", "signal"},
	"devops":   {"infrastructure", "service", "health", "unhealthy", "monitoring", "deploy", "deployment"},
	"reviewer": {"review", "pr", "pull request", "coverage", "code quality"},
	"psak":     {"architecture", "system design", "memory", "oracle"},
}

func describe(agents []Agent) string {
	var entries []string
	for _, agent := range agents {
		entries = append(entries, agent.ID+" ("+cmp.Or(agent.State, "unknown")+")")
	}
	return cmp.Or(strings.Join(entries, ", "), "nobody")
}

func find(agents []Agent, id string) int {
	return slices.IndexFunc(agents, func(agent Agent) bool { return agent.ID == id })
}

// Match returns the agent that word is the id of, or starts the id of, or "" if there is none.
func Match(agents []Agent, word string) (string, error) {
	if find(agents, word) >= 0 {
		return word, nil
	}
	matches := slices.DeleteFunc(slices.Clone(agents), func(agent Agent) bool {
		return word == "" || !strings.HasPrefix(strings.ToLower(agent.ID), strings.ToLower(word))
	})
	if len(matches) > 1 {
		return "", executor.Errorf("agent_ambiguous", "%q could be %s", word, describe(matches))
	} else if len(matches) == 0 {
		return "", nil
	}
	return matches[0].ID, nil
}

// Choose picks the agent with the most keywords in the question. agents is nil if the listing is unreachable.
func (c Config) Choose(agents []Agent, question string) string {
	best := c.DefaultAgent
	most := 0
	for _, id := range slices.Sorted(maps.Keys(c.Keywords)) {
		hits := 0
		for _, keyword := range c.Keywords[id] {
			if regexp.MustCompile(`(?i)(^|\W)` + regexp.QuoteMeta(keyword) + `s?($|\W)`).MatchString(question) {
				hits++
			}
		}
		if hits > most && id != c.Caller && (agents == nil || find(agents, id) >= 0) {
			best = id
			most = hits
		}
	}
	return best
}

// Refuse says why an agent cannot be asked. With no listing, the server is left to say.
func (c Config) Refuse(agents []Agent, id string) error {
	switch i := find(agents, id); {
	case id == c.Caller:
		return executor.Errorf("asked_self", "%s is the caller itself: answer it directly, or ask another agent", id)
	case agents == nil:
		return nil
	case i < 0:
		return executor.Errorf("agent_not_found", "there is no agent %q: the pool has %s", id, describe(agents))
	case strings.EqualFold(agents[i].State, "off"):
		return executor.Errorf("agent_offline", "%s is offline: leave it a message with /talk-to, or ask another of %s", id, describe(agents))
	}
	return nil
}
