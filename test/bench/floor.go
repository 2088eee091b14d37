package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	floorCommand = "floor"
	floorIsReady = "watching after "
)

// floor is the least that a notifier can do: it pages through the Jobs and Pods and keeps none,
// and then POSTs a line for each Job that fails, and if asked for each Workflow. It is this program, run again.
type floor struct {
	*process
	inbox   *inbox
	startup time.Duration
}

func (b *bench) startFloor(ctx context.Context, withWorkflows bool) (f *floor, err error) {
	f = &floor{inbox: startInbox()}
	b.cleanups = append(b.cleanups, f.inbox.Close)
	f.process, err = b.startProcess(ctx, nil, b.floorBinary, floorCommand, b.floorAccount.Kubeconfig, f.inbox.URL, strconv.FormatBool(withWorkflows))
	if err != nil {
		return nil, err
	}
	return f, retryOnTimeout(ctx, func() error {
		return f.Until(ctx, "the floor", func() error {
			_, took, _ := strings.Cut(f.Stdout.String(), floorIsReady)
			f.startup, err = time.ParseDuration(strings.TrimSpace(took))
			return await.That(err == nil, "it is not watching")
		})
	})
}

func becomeFloorIfAsked() {
	if len(os.Args) == 5 && os.Args[1] == floorCommand {
		fmt.Fprintln(os.Stderr, runFloor(context.Background(), os.Args[2], os.Args[3], os.Args[4] == "true"))
		os.Exit(1)
	}
}

// runFloor returns only with an error.
func runFloor(ctx context.Context, kubeconfig, url string, withWorkflows bool) error {
	began := time.Now()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	version, err := pageThrough(ctx, client.BatchV1().Jobs("").List)
	if err != nil {
		return err
	}
	if _, err := pageThrough(ctx, client.CoreV1().Pods("").List); err != nil {
		return err
	}
	ended := make(chan error)
	if err := follow(ctx, client.BatchV1().Jobs("").Watch, version, url, ended); err != nil {
		return err
	}
	if withWorkflows {
		workflows := dynamic.NewForConfigOrDie(config).Resource(workflowResource)
		version, err := pageThrough(ctx, workflows.List)
		if err != nil {
			return err
		}
		if err := follow(ctx, workflows.Watch, version, url, ended); err != nil {
			return err
		}
	}
	fmt.Println(floorIsReady + time.Since(began).String())
	return <-ended
}

type openWatch func(context.Context, metav1.ListOptions) (watch.Interface, error)

// follow returns once the watch is open. The error that later ends it goes to ended.
func follow(ctx context.Context, open openWatch, version, url string, ended chan<- error) error {
	stream, err := open(ctx, metav1.ListOptions{ResourceVersion: version})
	if err == nil {
		go func() { ended <- postFailures(ctx, stream, open, version, url) }()
	}
	return err
}

// postFailures returns only with an error.
func postFailures(ctx context.Context, stream watch.Interface, reopen openWatch, version, url string) (err error) {
	for ; err == nil; stream, err = reopen(ctx, metav1.ListOptions{ResourceVersion: version}) {
		for change := range stream.ResultChan() {
			run, isRun := change.Object.(metav1.Object)
			if !isRun {
				return fmt.Errorf("the watch ended with %v", change.Object)
			}
			version = run.GetResourceVersion()
			if change.Type == watch.Modified && hasFailed(run) {
				if err := postFailure(ctx, url, run); err != nil {
					return err
				}
			}
		}
	}
	return err
}

func hasFailed(run metav1.Object) bool {
	if job, isJob := run.(*batchv1.Job); isJob {
		return job.Status.Failed > 0
	}
	phase, _, _ := unstructured.NestedString(run.(*unstructured.Unstructured).Object, "status", "phase")
	return phase == "Failed"
}

func pageThrough[L metav1.ListInterface](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error)) (version string, err error) {
	for opts := (metav1.ListOptions{Limit: 500}); ; {
		page, err := list(ctx, opts)
		if err != nil {
			return "", err
		}
		opts.Continue = page.GetContinue()
		if opts.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

func postFailure(ctx context.Context, url string, run metav1.Object) error {
	body := fmt.Sprintf(`{"type":%q,"subject":"%s/%s"}`, event.JobFailed, run.GetNamespace(), run.GetName())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
