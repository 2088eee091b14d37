// Package deploy tests what is under deploy/ with the real helm, kubectl and promtool. test/node installs it.
package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/klog/v2"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/repo"
)

var chart = repo.Path("deploy", "helm", "jobherald")

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	if _, err := binaries.Helm(context.Background(), progress); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func progress(step string) { fmt.Println(step) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a program from package binaries, out of reach of the user's own cluster.
func run(t *testing.T, get func(context.Context, func(string)) (string, error), input string, args ...string) (string, error) {
	t.Helper()
	program, err := get(t.Context(), progress)
	must(t, err)
	return child.OutputWithInput(t.Context(), input, []string{"KUBECONFIG=" + os.DevNull}, program, args...)
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return filepath.Join(dir, name)
}

// template renders the release "jobherald" in the namespace "jobherald".
func template(t *testing.T, values string) (string, error) {
	t.Helper()
	return run(t, binaries.Helm, values, "template", "jobherald", chart, "--namespace", "jobherald", "--kube-version", "1.34.3", "--values", "-")
}

func render(t *testing.T, values string) []object {
	t.Helper()
	text, err := template(t, values)
	must(t, err)
	return parse(t, text)
}

// object is one document of a manifest.
type object struct {
	metav1.PartialObjectMetadata
	json json.RawMessage
}

func parse(t *testing.T, manifest string) (objects []object) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var o object
		err := decoder.Decode(&o.json)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		if len(o.json) > 0 {
			must(t, json.Unmarshal(o.json, &o.PartialObjectMetadata))
			objects = append(objects, o)
		}
	}
}

// all returns the objects of the given kind.
func all[T any](t *testing.T, objects []object, kind string) (found []T) {
	t.Helper()
	for _, o := range objects {
		if o.Kind == kind {
			var typed T
			must(t, json.Unmarshal(o.json, &typed))
			found = append(found, typed)
		}
	}
	return found
}

func only[T any](t *testing.T, objects []object, kind string) T {
	t.Helper()
	found := all[T](t, objects, kind)
	if len(found) != 1 {
		t.Fatalf("there are %d objects of kind %s, want 1", len(found), kind)
	}
	return found[0]
}
