package cmd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/jobherald/jobherald/watcher"
)

// document is as much of a manifest as must be read before the server sees it.
type document struct {
	metav1.TypeMeta
	Metadata struct{ Namespace, Name, GenerateName string }
	Items    []json.RawMessage
}

// readManifests fails unless the files hold Jobs and nothing else.
func readManifests(ctx context.Context, paths []string) ([]watcher.Manifest, error) {
	var all []watcher.Manifest
	for _, path := range paths {
		text, err := readInput(ctx, path)
		if err != nil {
			return nil, err
		}
		if path == "-" {
			path = "standard input"
		}
		manifests, err := parseManifests(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; nothing has been created", path, err)
		}
		all = append(all, manifests...)
	}
	return all, nil
}

func readInput(ctx context.Context, path string) (text []byte, err error) {
	if path != "-" {
		return os.ReadFile(path)
	}
	type input struct {
		text []byte
		err  error
	}
	read := make(chan input, 1)
	go func() { // a read cannot be interrupted, and Ctrl-C must work
		text, err := io.ReadAll(os.Stdin)
		read <- input{text, err}
	}()
	select {
	case in := <-read:
		return in.text, in.err
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	}
}

func parseManifests(text []byte) ([]watcher.Manifest, error) {
	var all []watcher.Manifest
	decoder := yaml.NewYAMLOrJSONDecoder(bufio.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))), len(text)+1)
	for number := 1; ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		switch {
		case errors.Is(err, io.EOF) && len(all) == 0:
			return nil, errors.New("it holds no Job")
		case errors.Is(err, io.EOF):
			return all, nil
		case err == nil && (len(raw) == 0 || string(raw) == "null"):
			continue
		case err == nil:
			all, err = appendJobs(all, raw)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		number++
	}
}

func appendJobs(all []watcher.Manifest, raw json.RawMessage) ([]watcher.Manifest, error) {
	var doc document
	err := json.Unmarshal(raw, &doc)
	switch meta := doc.Metadata; {
	case err != nil || doc.Kind == "":
		return nil, errors.New("it is not a Kubernetes object; a Job starts with apiVersion: batch/v1 and kind: Job")
	case doc.Kind == "List":
		for _, item := range doc.Items {
			if all, err = appendJobs(all, item); err != nil {
				return nil, err
			}
		}
		return all, nil
	case doc.Kind != "Job" || doc.APIVersion != "batch/v1":
		return nil, fmt.Errorf("it is a %s (%s), and submit takes only Jobs of batch/v1; apply the rest with kubectl", doc.Kind, doc.APIVersion)
	case meta.Name == "" && meta.GenerateName == "":
		return nil, errors.New("the Job needs metadata.name or metadata.generateName")
	case meta.Namespace != "" && len(validation.IsDNS1123Label(meta.Namespace)) > 0:
		return nil, fmt.Errorf("%q cannot be a namespace", meta.Namespace)
	default:
		return append(all, watcher.Manifest{Namespace: meta.Namespace, Name: meta.Name, JSON: raw}), nil
	}
}

// placeManifests gives namespace to those that have none. As with kubectl, one given by -n must not be contradicted.
func placeManifests(manifests []watcher.Manifest, namespace string, isExplicit bool) error {
	named := map[[2]string]bool{}
	for i := range manifests {
		m := &manifests[i]
		if m.Namespace = cmp.Or(m.Namespace, namespace); isExplicit && m.Namespace != namespace {
			return fmt.Errorf("%s is not in namespace %s, which -n names; nothing has been created", m, namespace)
		}
		key := [2]string{m.Namespace, m.Name}
		if named[key] && m.Name != "" {
			return fmt.Errorf("%s is there twice; nothing has been created", m)
		}
		named[key] = true
	}
	return nil
}
