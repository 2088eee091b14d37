package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/workloads"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	workflowKeys                 = "/registry/argoproj.io/workflows/"
	usualWorkflow, largeWorkflow = 10_000, 500_000 // bytes
)

var workflowResource = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "workflows"}

// workflow is Argo's, as far as it takes room: nearly all of a large one is the status of its steps.
type workflow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Phase     string          `json:"phase"`
		StartedAt metav1.Time     `json:"startedAt"`
		Nodes     map[string]step `json:"nodes"`
	} `json:"status"`
}

type step struct {
	ID           string      `json:"id"`
	Name         string      `json:"name"`
	Type         string      `json:"type"`
	TemplateName string      `json:"templateName"`
	Phase        string      `json:"phase"`
	HostNodeName string      `json:"hostNodeName"`
	StartedAt    metav1.Time `json:"startedAt"`
	FinishedAt   metav1.Time `json:"finishedAt"`
	Children     []string    `json:"children"`
	Inputs       stepValues  `json:"inputs"`
	Outputs      stepValues  `json:"outputs"`
}

type stepValues struct {
	Parameters []parameter `json:"parameters"`
}

type parameter struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// workflow is a running one of at least this size.
func (w work) workflow(bytes int) []byte {
	d, at := diceFor(w.name), metav1.NewTime(w.created)
	o := workflow{TypeMeta: metav1.TypeMeta{APIVersion: workloads.ArgoVersion, Kind: "Workflow"}}
	o.Labels = d.labels(d.pick(teams...), d.pick(nouns...), "1.0.0")
	w.stamp(&o.ObjectMeta, w.name)
	o.Status.Phase, o.Status.StartedAt, o.Status.Nodes = "Running", at, map[string]step{}
	value := func() parameter { return parameter{d.pick(nouns...), "s3://" + d.pick(teams...) + "/" + d.hex(24)} }
	for size := 0; size < bytes; {
		id, template := w.name+"-"+d.hex(10), d.pick(verbs...)
		o.Status.Nodes[id] = step{
			id, w.name + "." + template, "Pod", template, "Succeeded", "node-" + d.hex(8), at, at, []string{w.name + "-" + d.hex(10)},
			stepValues{[]parameter{value(), value()}}, stepValues{[]parameter{value()}},
		}
		encoded, _ := json.Marshal(o.Status.Nodes[id])
		size += len(id) + len(encoded)
	}
	encoded, _ := json.Marshal(o)
	return encoded
}

// workflows are runs of about this size, each with one Pod. They go with the scenario.
func (b *bench) workflows(ctx context.Context, bytes int) (*workflowStore, error) {
	client, err := metadata.NewForConfig(b.Config) // so that this program decodes no large answer
	if err != nil {
		return nil, err
	}
	if !b.hasWorkflows {
		b.hasWorkflows, err = true, workloads.InstallPreset(ctx, b.Cluster, "argo")
	}
	for _, account := range []*cluster.Account{b.account, b.floorAccount} {
		err = errors.Join(err, account.Grant(ctx, cluster.WatchRoleWith("[argo]"), ""))
	}
	f := &workflowStore{b.store, client.Resource(workflowResource), bytes}
	b.cleanups = append(b.cleanups, func() { _ = f.clear(ctx) }) // the next seeding reports an etcd that is gone
	return f, err
}

type workflowStore struct {
	*store
	client metadata.Getter
	bytes  int
}

func (f *workflowStore) clear(ctx context.Context) error {
	return f.etcd.commit(ctx, remove(workflowKeys, workflowKeys+afterEveryName))
}

func (f *workflowStore) putStep(w work, p phase) operation {
	pod := f.pod(w, p)
	pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].Kind = workloads.ArgoVersion, "Workflow"
	pod.Labels = map[string]string{"workflows.argoproj.io/workflow": w.name}
	return putPod(pod)
}

func (f *workflowStore) put(ctx context.Context, w work) error {
	return f.etcd.commitEach(ctx, put(workflowKeys+w.subject(), w.workflow(f.bytes)), f.putStep(w, running))
}

func (f *workflowStore) subject() subject {
	seed := func(ctx context.Context, all []work) error {
		return errors.Join(f.reset(ctx, nil), f.replace(ctx, all))
	}
	return subject{seed: seed, fail: f.fail, areWorkflows: true}
}

// replace leaves the cluster with just these Workflows, all running.
func (f *workflowStore) replace(ctx context.Context, all []work) error {
	if err := errors.Join(f.clear(ctx), spread(ctx, len(all), 2, 0, func(ctx context.Context, i int) error {
		return f.put(ctx, all[i])
	})); err != nil {
		return err
	}
	return errors.Join(f.awaitCaches(ctx), retryOnTimeout(ctx, func() error {
		return await.Until(ctx, "the API server's cache of Workflows", func() error {
			cached, err := f.client.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
			if err != nil {
				return err
			}
			return await.That(len(cached.Items) == len(all), "it has %d", len(cached.Items))
		})
	}))
}

// fail ends the Pod and then the Workflow. It returns the time at which the Workflow's request was sent.
func (f *workflowStore) fail(ctx context.Context, w work) (sent time.Time, err error) {
	if err := f.etcd.commit(ctx, f.putStep(w, failed)); err != nil {
		return sent, err
	}
	sent = time.Now()
	patch := fmt.Appendf(nil, `{"status": {"phase": "Failed", "message": "a step has failed", "finishedAt": %q}}`, sent.UTC().Format(time.RFC3339))
	_, err = f.client.Namespace(w.namespace).Patch(ctx, w.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return sent, err
}

func (b *bench) newWorkflowInbox() *inbox {
	in := b.newInbox()
	in.watch = "workloads: [argo]"
	return in
}

func (b *bench) workflowLatency(ctx context.Context) error {
	const name = "4 Workflows a second to a webhook"
	return b.repeat(b.opts.runs, func(int) error {
		of, err := b.workflows(ctx, usualWorkflow)
		if err != nil {
			return err
		}
		result, err := b.compare(ctx, of.subject(), b.opts.steady, steadyInterval, b.newWorkflowInbox())
		if err == nil {
			b.report.add(name+": median", "ms", median(result.ours), median(result.floor), within(1.2))
			b.report.add(name+": p99", "ms", percentile(result.ours, 99), percentile(result.floor, 99), target{})
		}
		return err
	})
}

// largeWorkflows starts over running ones, of which one in twenty then fails.
func (b *bench) largeWorkflows(ctx context.Context) error {
	all, name := newWork(b.unique(b.scenario), b.opts.workflows), fmt.Sprintf("%d running Workflows of %d kB", b.opts.workflows, largeWorkflow/1000)
	of, err := b.workflows(ctx, largeWorkflow)
	if err != nil {
		return err
	}
	if err := of.subject().seed(ctx, all); err != nil {
		return err
	}
	in, began := b.newWorkflowInbox(), time.Now()
	r, err := b.startFresh(ctx, in)
	if err != nil {
		return err
	}
	b.report.add(name+": time to start", "s", time.Since(began).Seconds(), none, target{})
	if err := spread(ctx, len(all)/20+1, 4, 0, func(ctx context.Context, i int) error {
		in.expect(all[i], event.JobFailed)
		_, err := of.fail(ctx, all[i])
		return err
	}); err != nil {
		return err
	}
	if err := b.probe(ctx, r); err != nil {
		return err
	}
	peak, err := r.finish(ctx)
	if err == nil {
		b.report.add(name+": peak RSS", "MiB", peak, none, atMost(100))
	}
	return err
}
