package watcher

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	"k8s.io/client-go/rest"
)

// createTime allows for slow admission webhooks.
const createTime = 40 * time.Second

// Manifest is a Job to create.
type Manifest struct {
	// Name is empty if the Job has a generateName.
	Namespace, Name string
	// JSON goes to the server as it is, so that fields that are newer than this release are kept.
	JSON []byte
}

func (m Manifest) String() string {
	if m.Name == "" {
		return "a Job in namespace " + m.Namespace
	}
	return "Job " + m.Namespace + "/" + m.Name
}

// submit changes nothing until the server has accepted a dry run of every Job.
func (w *watch) submit(ctx context.Context, task Task) error {
	var namespaces []string
	for _, manifest := range task.Create {
		if !slices.Contains(namespaces, manifest.Namespace) {
			namespaces = append(namespaces, manifest.Namespace)
			if err := w.checkJobsIn(ctx, manifest.Namespace); err != nil {
				return readJobs.explain(err, manifest.Namespace)
			}
		}
		if err := w.rehearse(ctx, manifest, task.Replace); err != nil {
			return fmt.Errorf("%s: %w; nothing has been changed", manifest, err)
		}
	}
	for _, namespace := range namespaces {
		if err := w.makeWay(ctx, namespace, task); err != nil {
			return err
		}
	}
	return w.awaitVerdicts(ctx, task, namespaces, nil, func(v *verdictWait) error {
		v.start()
		select {
		case <-v.watching:
		case <-ctx.Done():
		}
		for _, manifest := range task.Create {
			if err := v.launch(ctx, manifest); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *watch) rehearse(ctx context.Context, manifest Manifest, replace bool) error {
	_, err := w.create(ctx, manifest, metav1.DryRunAll)
	switch {
	// The server looks at the name last, and at the quota just before it.
	case apierrors.IsAlreadyExists(err) && replace:
		return nil
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("%w; --replace deletes the old Job first", err)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota") && replace && manifest.Name != "":
		if old, _, _ := w.findJobs(ctx, manifest.Namespace, []string{manifest.Name}, ""); len(old) > 0 {
			return nil // its share becomes free
		}
	}
	return err
}

func (w *watch) create(ctx context.Context, manifest Manifest, dryRun ...string) (*batchv1.Job, error) {
	config := rest.CopyConfig(w.cluster.config)
	if len(dryRun) > 0 {
		config.WarningHandler = rest.NoWarnings{} // the real request gets them again
	}
	client, err := batchclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	var job batchv1.Job
	request := client.RESTClient().Post().Namespace(manifest.Namespace).Resource("jobs").Timeout(createTime).
		Param("fieldValidation", metav1.FieldValidationStrict).Param("fieldManager", "jobherald").
		SetHeader("Content-Type", "application/json").Body(manifest.JSON)
	for _, value := range dryRun {
		request.Param("dryRun", value)
	}
	return &job, request.Do(ctx).Into(&job)
}

// makeWay deletes the Jobs that are to be replaced in one namespace, Pods included, and waits until they are gone.
func (w *watch) makeWay(ctx context.Context, namespace string, task Task) error {
	var names []string
	for _, manifest := range task.Create {
		if task.Replace && manifest.Namespace == namespace && manifest.Name != "" {
			names = append(names, manifest.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	old, version, err := w.findJobs(ctx, namespace, names, "")
	if err != nil || len(old) == 0 {
		return err
	}
	client, err := batchclient.NewForConfig(w.cluster.config)
	if err != nil {
		return err
	}
	for _, job := range old {
		err := client.Jobs(namespace).Delete(ctx, job.Name, metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationForeground), Preconditions: metav1.NewUIDPreconditions(string(job.UID)),
		})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) { // either says that it is gone
			return fmt.Errorf("cannot delete the old Job %s/%s: %w", namespace, job.Name, err)
		}
	}
	return w.awaitDeletion(ctx, namespace, old, version, func(state JobState) {
		state.Replaced = true
		task.Changed(state)
	})
}

// launch creates one Job, and shows it to the rules, so that they know of it even if it comes and goes during an outage.
func (v *verdictWait) launch(ctx context.Context, manifest Manifest) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return v.add(func() (types.UID, error) {
		// A request that is cut short may still create the Job, and then no one could say so.
		job, err := v.create(context.WithoutCancel(ctx), manifest)
		if err != nil {
			return "", fmt.Errorf("cannot create %s: %w", manifest, err)
		}
		v.enrol(job, true)
		v.tracker.newJobFeed(job.Namespace).Changed(k8swatch.Added, job)
		return job.UID, nil
	})
}
