package engine

import (
	"cmp"
	"strings"

	"github.com/tau-run/tau-run/pkg/contract"
)

// This file keeps the meaning that runs of format 1 were given, so that their journals fold to the same facts.

// rolesOfFormat1 has the parts of a name from which format 1, which stored no role, took one.
var rolesOfFormat1 = []struct {
	part string
	role contract.Role
}{
	{"review", contract.Critic},
	{"guardian", contract.Guardian},
	{"valid", contract.Validator},
	{"test", contract.Tester},
	{"verif", contract.Tester},
	{"qa", contract.Tester},
}

func addRolesOfFormat1(c *contract.Contract) {
	for _, n := range c.Nodes {
		if n.Role == "" && n.Works() {
			n.Role = roleOfFormat1(n)
		}
	}
}

func roleOfFormat1(n *contract.Node) contract.Role {
	if n.Reviewer != nil {
		return contract.Critic
	}
	name := strings.ToLower(cmp.Or(n.Agent, n.ID))
	for _, known := range rolesOfFormat1 {
		if strings.Contains(name, known.part) {
			return known.role
		}
	}
	return contract.Worker
}
