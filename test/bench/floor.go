package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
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
// and then POSTs a line for each Job that fails. It is this program, run again.
type floor struct {
	*process
	inbox   *inbox
	startup time.Duration
}

func (b *bench) startFloor(ctx context.Context) (f *floor, err error) {
	f = &floor{inbox: startInbox()}
	b.cleanups = append(b.cleanups, f.inbox.Close)
	f.process, err = b.startProcess(ctx, nil, b.floorBinary, floorCommand, b.floorAccount.Kubeconfig, f.inbox.URL)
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
	if len(os.Args) == 4 && os.Args[1] == floorCommand {
		fmt.Fprintln(os.Stderr, runFloor(context.Background(), os.Args[2], os.Args[3]))
		os.Exit(1)
	}
}

// runFloor returns only with an error.
func runFloor(ctx context.Context, kubeconfig, url string) error {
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
	for first := true; ; first = false {
		stream, err := client.BatchV1().Jobs("").Watch(ctx, metav1.ListOptions{ResourceVersion: version})
		if err != nil {
			return err
		}
		if first {
			fmt.Println(floorIsReady + time.Since(began).String())
		}
		for change := range stream.ResultChan() {
			job, isJob := change.Object.(*batchv1.Job)
			if !isJob {
				return fmt.Errorf("the watch ended with %v", change.Object)
			}
			version = job.ResourceVersion
			if change.Type == watch.Modified && job.Status.Failed > 0 {
				if err := postFailure(ctx, url, job); err != nil {
					return err
				}
			}
		}
	}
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

func postFailure(ctx context.Context, url string, job *batchv1.Job) error {
	body := fmt.Sprintf(`{"type":%q,"subject":"%s/%s"}`, event.JobFailed, job.Namespace, job.Name)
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
