package workloads

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/test/internal/cluster"
)

// Object is one of any kind, as it was last written. Each write is strict, so a field that the CRD does not have is an error.
// In a manifest or a patch, $NOW is the present time.
type Object struct {
	*unstructured.Unstructured
	client dynamic.ResourceInterface
}

// Create takes YAML.
func Create(ctx context.Context, c *cluster.Cluster, namespace, manifest string) (*Object, error) {
	o, err := parse(c, namespace, manifest)
	if err != nil {
		return nil, err
	}
	return o, o.create(ctx)
}

// Named returns an object that is there already, without its fields.
func Named(c *cluster.Cluster, namespace, apiVersion, kind, name string) (*Object, error) {
	return parse(c, namespace, "{apiVersion: "+apiVersion+", kind: "+kind+", metadata: {name: "+name+"}}")
}

func parse(c *cluster.Cluster, namespace, manifest string) (*Object, error) {
	o := &Object{Unstructured: &unstructured.Unstructured{}}
	if err := yaml.Unmarshal(withTime(manifest), o.Unstructured); err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	o.client = client.Resource(resource).Namespace(namespace)
	return o, nil
}

func withTime(text string) []byte {
	return []byte(strings.ReplaceAll(text, "$NOW", time.Now().UTC().Format(`"`+time.RFC3339+`"`)))
}

func (o *Object) create(ctx context.Context) error {
	return o.take(o.client.Create(ctx, o.Unstructured, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}))
}

func (o *Object) take(written *unstructured.Unstructured, err error) error {
	if err == nil {
		o.Unstructured = written
	}
	return err
}

// Patch merges YAML into the object.
func (o *Object) Patch(ctx context.Context, patch string, subresource ...string) error {
	encoded, err := yaml.YAMLToJSON(withTime(patch))
	if err != nil {
		return err
	}
	return o.take(o.client.Patch(ctx, o.GetName(), types.MergePatchType, encoded, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}, subresource...))
}

// SetStatus merges YAML into the status, through its subresource if the kind has one.
func (o *Object) SetStatus(ctx context.Context, status string) error {
	err := o.Patch(ctx, "status: "+status, "status")
	if apierrors.IsNotFound(err) {
		return o.Patch(ctx, "status: "+status)
	}
	return err
}

// Delete deletes what it owns too, in the background.
func (o *Object) Delete(ctx context.Context) error {
	return o.client.Delete(ctx, o.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// Text returns a field, or "".
func (o *Object) Text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}

// AsController is the reference that its children have.
func (o *Object) AsController() metav1.OwnerReference {
	return *metav1.NewControllerRef(o, o.GroupVersionKind())
}
