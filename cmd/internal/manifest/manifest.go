// Package manifest reads the Job manifests that submit is given.
//
// It may import watcher and config, and no other package of cmd.
package manifest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/jobwait"
)

// document is as much of a manifest as must be read before the server sees it.
type document struct {
	metav1.TypeMeta
	Metadata struct{ Namespace, Name, GenerateName string }
	Items    []json.RawMessage
}

var knownTypes = sync.OnceValue(jobwait.Types)

// Read reads the files, of which - is standard input. It fails unless the files hold Jobs or runs of the presets, and nothing else.
func Read(ctx context.Context, paths []string) ([]jobwait.Manifest, error) {
	var all []jobwait.Manifest
	for _, path := range paths {
		text, err := readText(ctx, path)
		if err != nil {
			return nil, err
		}
		manifests, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; nothing has been created", nameOf(path), err)
		}
		all = append(all, manifests...)
	}
	return all, nil
}

func parse(text []byte) ([]jobwait.Manifest, error) {
	if err := checkExpandedSize(text); err != nil {
		return nil, err
	}
	var all []jobwait.Manifest
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), len(text)+1)
	for number := 1; ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		isEmpty := len(raw) == 0 || string(raw) == "null"
		switch {
		case errors.Is(err, io.EOF) && len(all) == 0:
			return nil, errors.New("it holds no Job")
		case errors.Is(err, io.EOF):
			return all, nil
		case err == nil && isEmpty:
			continue
		case err == nil:
			all, err = appendJobs(all, raw, 0)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		number++
	}
}

func appendJobs(all []jobwait.Manifest, raw json.RawMessage, listsAround int) ([]jobwait.Manifest, error) {
	var doc document
	err := json.Unmarshal(raw, &doc)
	meta, types := doc.Metadata, knownTypes()
	known := slices.IndexFunc(types, func(t config.ObjectType) bool { return t.GroupVersionKind == doc.GroupVersionKind() })
	switch {
	case err != nil || doc.Kind == "":
		return nil, errors.New("it is not a Kubernetes object; a Job starts with apiVersion: batch/v1 and kind: Job")
	case doc.Kind == "List" && listsAround == maxListDepth:
		return nil, fmt.Errorf("it has Lists in Lists more than %d deep; put the Jobs into one", maxListDepth)
	case doc.Kind == "List":
		for _, item := range doc.Items {
			all, err = appendJobs(all, item, listsAround+1)
			if err != nil {
				return nil, err
			}
		}
		return all, nil
	case known < 0:
		return nil, fmt.Errorf("its kind is %s (%s), and submit takes only Jobs of batch/v1, and %s in their presets' versions; apply the rest with kubectl",
			doc.Kind, doc.APIVersion, jobwait.KindNames(types[1:]))
	case meta.Name == "" && meta.GenerateName == "":
		return nil, fmt.Errorf("the %s needs metadata.name or metadata.generateName", doc.Kind)
	case meta.Namespace != "" && len(validation.IsDNS1123Label(meta.Namespace)) > 0:
		return nil, fmt.Errorf("%q cannot be a namespace", meta.Namespace)
	case len(raw) > maxFileMiB<<20:
		return nil, errJobTooLarge
	}
	raw, err = withoutServerFields(raw)
	return append(all, jobwait.Manifest{Type: types[known], Namespace: meta.Namespace, Name: meta.Name, JSON: raw}), err
}

// SetNamespace gives namespace to those that have none. As with kubectl, one given by -n must not be contradicted.
func SetNamespace(manifests []jobwait.Manifest, namespace string, isExplicit bool) error {
	named := map[[3]string]bool{}
	for i := range manifests {
		m := &manifests[i]
		m.Namespace = cmp.Or(m.Namespace, namespace)
		if isExplicit && m.Namespace != namespace {
			return fmt.Errorf("%s is not in namespace %s, which -n names; nothing has been created", m, namespace)
		}
		key := [3]string{m.Type.Kind, m.Namespace, m.Name}
		if named[key] && m.Name != "" {
			return fmt.Errorf("%s is there twice; nothing has been created", m)
		}
		named[key] = true
	}
	return nil
}
