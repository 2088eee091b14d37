// Package workloads installs the CRDs of batch work other than Jobs, and plays the part of their controllers.
package workloads

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
)

// ArgoVersion is the apiVersion of Workflows and CronWorkflows.
const ArgoVersion = "argoproj.io/v1alpha1"

// realCRDs says, by preset, where a project's module has them.
var realCRDs = map[string]struct {
	module  binaries.Module
	pattern string
}{
	"jobset":  {binaries.JobSet, "config/components/crd/bases/*.yaml"},
	"ray":     {binaries.KubeRay, "config/crd/bases/*.yaml"},
	"spark":   {binaries.Spark, "config/crd/bases/*sparkapplications.yaml"},
	"trainer": {binaries.Trainer, "manifests/base/crds/*_trainjobs.yaml"},
	"tekton":  {binaries.Tekton, "config/300-crds/300-[pt]*[ek]run.yaml"},
	"velero":  {binaries.Velero, "config/crd/v1/bases/velero.io_*.yaml"},
}

// InstallPreset installs the project's own CRDs. No module has Argo's, so those are without a schema, as in Argo's smaller install.
func InstallPreset(ctx context.Context, c *cluster.Cluster, preset string) error {
	if preset == "argo" {
		return Install(ctx, c, CRD(ArgoVersion, "Workflow"), CRD(ArgoVersion, "CronWorkflow"))
	}
	dir, err := realCRDs[preset].module.Dir(ctx)
	if err != nil {
		return err
	}
	paths, _ := filepath.Glob(filepath.Join(dir, realCRDs[preset].pattern))
	for _, path := range paths {
		manifest, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := Install(ctx, c, string(manifest)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return await.That(len(paths) > 0, "the module of %s has no CRDs", preset)
}

// CRD is the manifest of a kind that takes any fields, and has no subresource for its status.
func CRD(apiVersion, kind string) string {
	group, version, _ := strings.Cut(apiVersion, "/")
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions:
  - {name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, strings.ToLower(kind)+"s", group, kind, version)
}

// Install returns when the API server's discovery has the kinds.
func Install(ctx context.Context, c *cluster.Cluster, manifests ...string) error {
	for _, manifest := range manifests {
		crd, err := parse(c, "", manifest)
		if err != nil {
			return err
		}
		unstructured.RemoveNestedField(crd.Object, "spec", "conversion") // its webhook does not run
		if err := crd.create(ctx); err != nil {
			return err
		}
		versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
		plural, group, _ := strings.Cut(crd.GetName(), ".")
		version, _, _ := unstructured.NestedString(versions[len(versions)-1].(map[string]any), "name")
		if err := await.Until(ctx, crd.GetName(), func() error {
			served, err := c.Discovery().ServerResourcesForGroupVersion(group + "/" + version)
			if err != nil {
				return err
			}
			return await.That(slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == plural }), "it is not served")
		}); err != nil {
			return err
		}
	}
	return nil
}
