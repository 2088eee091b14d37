package jobwait

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// Manifest is a Job, or a run of a preset's kind, to create.
type Manifest struct {
	Type config.ObjectType
	// Name is empty if the Job has a generateName.
	Namespace, Name string
	// JSON goes to the server as it is, so that fields that are newer than this release are kept.
	JSON []byte
}

// createTime allows for slow admission webhooks.
const createTime = 40 * time.Second

func (m Manifest) String() string {
	if m.Name == "" {
		return "a " + m.Type.Kind + " in namespace " + m.Namespace
	}
	return m.Type.Kind + " " + m.Namespace + "/" + m.Name
}

func (m Manifest) described(env *tracker.Env) *config.Workload {
	return env.Config.Watch.FindWorkload(m.Type.GroupKind())
}

// submit changes nothing until the server has accepted a dry run of every Job.
func submit(ctx context.Context, env *tracker.Env, task Task) error {
	var namespaces []string
	isChecked := map[name]bool{}
	for _, manifest := range task.Create {
		if !slices.Contains(namespaces, manifest.Namespace) {
			namespaces = append(namespaces, manifest.Namespace)
		}
		if place := (name{manifest.Type, manifest.Namespace}); !isChecked[place] {
			isChecked[place] = true
			if err := env.Cluster.CheckRunsIn(ctx, manifest.described(env), manifest.Namespace); err != nil {
				return kube.Read(manifest.Type).Explain(err, manifest.Namespace)
			}
		}
		if err := dryRunCreate(ctx, env, manifest, task.Replace); err != nil {
			return fmt.Errorf("%s: %w; nothing has been changed", manifest, err)
		}
	}
	for _, namespace := range namespaces {
		if err := deleteReplaced(ctx, env, namespace, task); err != nil {
			return err
		}
	}
	return awaitVerdicts(ctx, env, task, namespaces, nil, func(v *verdictWait) error {
		v.start()
		select {
		case <-v.watching:
		case <-ctx.Done():
		}
		for _, manifest := range task.Create {
			if err := v.createAndTrack(ctx, manifest); err != nil {
				return err
			}
		}
		return nil
	})
}

func dryRunCreate(ctx context.Context, env *tracker.Env, manifest Manifest, replace bool) error {
	_, err := create(ctx, env, manifest, metav1.DryRunAll)
	switch {
	// The server looks at the name last, and at the quota just before it.
	case apierrors.IsAlreadyExists(err) && replace:
		return nil
	case apierrors.IsNotFound(err) && strings.HasPrefix(err.Error(), "namespaces "):
		return fmt.Errorf("%w; check its spelling, and that this is the right cluster", err)
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("%w; --replace deletes the old %s first", err, manifest.Type.Kind)
	case isOverQuota(err) && replace && manifest.Name != "":
		if old, _, _ := env.Cluster.FindRuns(ctx, manifest.described(env), manifest.Namespace, []string{manifest.Name}, ""); len(old) > 0 {
			return nil // its share becomes free
		}
	}
	return err
}

func create(ctx context.Context, env *tracker.Env, manifest Manifest, dryRun ...string) (metav1.Object, error) {
	cluster := rest.CopyConfig(env.Cluster.Config)
	if len(dryRun) > 0 {
		cluster.WarningHandler = rest.NoWarnings{} // the real request gets them again
	}
	client, err := batchclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	t := manifest.Type
	request := client.RESTClient().Post().AbsPath("/apis", t.Group, t.Version).Namespace(manifest.Namespace).Resource(t.Resource).Timeout(createTime).
		Param("fieldValidation", metav1.FieldValidationStrict).Param("fieldManager", "jobherald").
		SetHeader("Content-Type", "application/json").Body(manifest.JSON)
	for _, value := range dryRun {
		request.Param("dryRun", value)
	}
	result := request.Do(ctx)
	if t == config.JobType() {
		var job batchv1.Job
		return &job, result.Into(&job)
	}
	if err := result.Error(); err != nil {
		return nil, err
	}
	var object unstructured.Unstructured
	body, _ := result.Raw()
	return &object, object.UnmarshalJSON(body)
}

// deleteReplaced deletes the runs that are to be replaced in one namespace, Pods included, and waits until they are gone.
func deleteReplaced(ctx context.Context, env *tracker.Env, namespace string, task Task) error {
	var targets []Target
	for _, manifest := range task.Create {
		if task.Replace && manifest.Namespace == namespace && manifest.Name != "" {
			targets = WithName(targets, manifest.Type, manifest.Name)
		}
	}
	old, err := find(ctx, env, namespace, targets)
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(env.Cluster.Config)
	if err != nil {
		return err
	}
	for _, run := range runsOf(old) {
		t := env.DescriptionOf(run).Type()
		err := client.Resource(t.GroupVersion().WithResource(t.Resource)).Namespace(namespace).Delete(ctx, run.GetName(), metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationForeground), Preconditions: metav1.NewUIDPreconditions(string(run.GetUID())),
		})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) { // either says that it is gone
			return fmt.Errorf("cannot delete the old %s %s/%s: %w", t.Kind, namespace, run.GetName(), err)
		}
	}
	return awaitDeletions(ctx, env, namespace, old, func(status JobState) {
		status.Replaced = true
		task.Changed(status)
	})
}

// createAndTrack creates one Job, and shows it to the rules, so that they know of it even if it comes and goes during an outage.
func (v *verdictWait) createAndTrack(ctx context.Context, manifest Manifest) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return v.Add(func() (types.UID, error) {
		// A request that is cut short may still create the Job, and then no one could say so.
		job, err := create(context.WithoutCancel(ctx), v.Env, manifest)
		if err != nil {
			return "", fmt.Errorf("cannot create %s: %w", manifest, err)
		}
		v.tracker.Locked(func() { v.register(job, true) })
		v.tracker.NewJobFeed(manifest.described(v.Env), job.GetNamespace()).Changed(k8swatch.Added, job)
		return job.GetUID(), nil
	})
}

func ownersOf(manifests []Manifest) (owners []metav1.OwnerReference) {
	for _, manifest := range manifests {
		var object metav1.PartialObjectMetadata
		_ = json.Unmarshal(manifest.JSON, &object) // the server has accepted it
		owners = append(owners, object.OwnerReferences...)
	}
	return owners
}

func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}
