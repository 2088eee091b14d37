package config

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/jobherald/jobherald/config/yamlfile"
)

// IsDefault reports whether the file names no sink, and this is the block of the console sink that stands in.
func (b *Block) IsDefault() bool {
	return b.kind == defaultSinkKind && b.section.start == 0 // it is on no line of the file
}

// FilesDigest changes when a file that the block names does, such as its urlFile when a mounted Secret is updated.
// It is for comparing only: a short secret could be guessed from it.
func (b *Block) FilesDigest() string {
	digest := sha256.New()
	for _, e := range b.section.entries {
		b.section.doc.writeFiles(digest, e.value, isFileKey(e.key))
	}
	return string(digest.Sum(nil))
}

func isFileKey(key *yaml.Node) bool { return strings.HasSuffix(key.Value, "File") }

// writeFiles writes the content of the files that are named under node. One that cannot be read counts as empty.
func (d *document) writeFiles(out io.Writer, node *yaml.Node, namesFiles bool) {
	node = resolve(node)
	if node.Kind == yaml.ScalarNode && namesFiles {
		path, _ := d.expand(node.Value)
		text, _ := yamlfile.ReadFile(strings.TrimSpace(path), maxFileMiB)
		fmt.Fprintf(out, "%q", text)
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode {
			d.writeFiles(out, child, namesFiles)
		} else if i%2 == 1 {
			d.writeFiles(out, child, namesFiles || isFileKey(node.Content[i-1]))
		}
	}
}
