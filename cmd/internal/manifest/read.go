package manifest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"gopkg.in/yaml.v3"

	"github.com/jobherald/jobherald/config/yamlfile"
)

const (
	// maxFileMiB is also the most that the API server takes in one request.
	maxFileMiB     = 3
	maxExpandedMiB = 32
	// maxListDepth is small, because each List is read once more for each one around it.
	maxListDepth = 3
)

var errJobTooLarge = fmt.Errorf("the Job is too large with its aliases (*name) written out: the limit is %d MiB", maxFileMiB)

const stdinPath = "-"

func nameOf(path string) string {
	if path == stdinPath {
		return "standard input"
	}
	return path
}

// readText returns when ctx ends, although a read from a pipe or a terminal cannot be interrupted.
func readText(ctx context.Context, path string) ([]byte, error) {
	type result struct {
		text []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		text, err := readFile(path)
		done <- result{text, err}
	}()
	select {
	case read := <-done:
		return read.text, read.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func readFile(path string) ([]byte, error) {
	if path == stdinPath {
		return yamlfile.Read(nameOf(path), os.Stdin, maxFileMiB)
	}
	return yamlfile.ReadFile(path, maxFileMiB)
}

// checkExpandedSize comes before Kubernetes' own decoder, which writes every alias out in memory.
func checkExpandedSize(text []byte) error {
	if line, err := yamlfile.CheckCount(maxExpandedMiB, text); err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	if isJSON(text) {
		return nil
	}
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("%w; check the indentation there, and look for a tab or a no-break space where YAML needs a plain one", err)
		}
		documents = append(documents, &document)
	}
	line, err := yamlfile.CheckExpanded(maxExpandedMiB, documents...)
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	for _, document := range documents {
		if err := checkJobSize(document.Content[0]); err != nil {
			return err
		}
	}
	return nil
}

// checkJobSize takes a Job or a List. It refuses a Job whose text alone is too much, which spares writing it out.
func checkJobSize(object *yaml.Node) error {
	room := maxFileMiB << 20
	for i, child := range object.Content {
		if i%2 == 0 || object.Content[i-1].Value != "items" {
			room = roomAfter(child, room)
			continue
		}
		for _, item := range child.Content {
			if err := checkJobSize(item); err != nil {
				return err
			}
		}
	}
	if room < 0 {
		return fmt.Errorf("line %d: %w", object.Line, errJobTooLarge)
	}
	return nil
}

// roomAfter takes off what the node's keys and values take as JSON, where a character such as "<" has six bytes.
func roomAfter(node *yaml.Node, room int) int {
	switch {
	case room < 0:
		return room
	case node.Kind == yaml.AliasNode:
		return roomAfter(node.Alias, room)
	}
	quoted, _ := json.Marshal(node.Value) // a string cannot fail
	room -= len(quoted) - len(`""`)
	for _, child := range node.Content {
		room = roomAfter(child, room)
	}
	return room
}

// isJSON allows for several objects in a row, as jq prints them. That is not YAML, and has no aliases.
func isJSON(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		err := decoder.Decode(new(json.RawMessage))
		if err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}
