// Package yamlfile reads the files that people write, config and manifests alike, and bounds the memory that one can take.
//
// It imports no other package of jobherald.
package yamlfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// nodeBytes is what each key and value counts for beside its text, so that many small ones reach the limit too.
const nodeBytes = 64

// Read returns a file as UTF-8. It also takes UTF-16 with a byte order mark, as Windows tools write it.
// It stops reading at the limit. name is for its errors.
func Read(name string, file io.Reader, limitMiB int) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(file, int64(limitMiB)<<20+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > limitMiB<<20 {
		return nil, fmt.Errorf("%s is too large: the limit is %d MiB", name, limitMiB)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// ReadFile is [Read] for a path.
func ReadFile(path string, limitMiB int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file, limitMiB)
}

// CheckCount fails if the text may have more keys and values than fit in the limit, and gives the line at which it does.
// It comes before the parser, which takes about 200 bytes for each and cannot be stopped within a document.
// In YAML and JSON alike, each entry comes with one of a few characters, so their count will do.
func CheckCount(limitMiB int, text []byte) (line int, err error) {
	most := limitMiB << 20 / nodeBytes
	for i, count := 0, 0; i < len(text); i++ {
		if strings.IndexByte(",:-?[{", text[i]) < 0 {
			continue
		}
		if count++; count > most {
			return bytes.Count(text[:i], []byte("\n")) + 1,
				fmt.Errorf("the file has too many keys and values: the limit is %d of the characters , : - ? [ and { together", most)
		}
	}
	return 0, nil
}

// CheckExpanded fails if the documents would pass the limit with their aliases written out, and gives the line at which they do.
// It writes none out.
func CheckExpanded(limitMiB int, documents ...*yaml.Node) (line int, err error) {
	budget := limitMiB << 20
	over := spend(&yaml.Node{Content: documents}, &budget)
	if over == nil {
		return 0, nil
	}
	if !slices.ContainsFunc(documents, hasAlias) {
		return over.Line, fmt.Errorf("the file has too many keys and values: the limit is %d MiB, at %d bytes for each beside its text", limitMiB, nodeBytes)
	}
	return over.Line, fmt.Errorf("the file is too large with its aliases (*name) written out: the limit is %d MiB; "+
		"look for ones that repeat or contain each other", limitMiB)
}

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}

// spend charges node and all that it expands to, and returns the node at which the budget ran out.
func spend(node *yaml.Node, budget *int) *yaml.Node {
	*budget -= nodeBytes + len(node.Value)
	if *budget < 0 {
		return node
	}
	if node.Kind == yaml.AliasNode {
		return spend(node.Alias, budget)
	}
	for _, child := range node.Content {
		over := spend(child, budget)
		if over != nil {
			return over
		}
	}
	return nil
}
