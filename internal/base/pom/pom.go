// Package pom reads what tau-run needs to know from a Maven project's pom.xml.
package pom

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"io"
	"path"
	"strings"
)

// MostBytes is the size of the largest file that is worth reading.
const MostBytes = 4 << 20

// Project is what one file declares, without what it inherits.
type Project struct {
	Group       string   `xml:"groupId"`
	ParentGroup string   `xml:"parent>groupId"`
	Artifact    string   `xml:"artifactId"`
	BuildFolder string   `xml:"build>directory"`
	Plugins     []string `xml:"build>plugins>plugin>artifactId"`
}

// Parse returns as much as can be read. Maven itself fails on a file that is broken.
func Parse(text []byte) (p Project) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	// The names that matter are ASCII, whichever encoding the file declares.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	_ = decoder.Decode(&p)
	return p
}

// InRepository is the folder in which a Maven repository has the project's versions.
func (p Project) InRepository() string {
	group := strings.TrimSpace(cmp.Or(p.Group, p.ParentGroup))
	return path.Join(strings.ReplaceAll(group, ".", "/"), strings.TrimSpace(p.Artifact))
}
