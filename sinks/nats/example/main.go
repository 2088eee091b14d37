// Example creates the Job in a file, and prints how it ended. It needs a NATS sink with kv, and a kubeconfig.
//
//	go run ./sinks/nats/example -url nats://localhost:4222 -bucket JOBS -cluster prod job.yaml
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/watcher/event"
)

// runJob creates the Job, and returns the event that says how it ended.
func runJob(ctx context.Context, jobs batchclient.JobInterface, bucket jetstream.KeyValue, cluster string, job *batchv1.Job) (*event.Event, error) {
	job, err := jobs.Create(ctx, job, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	// A watch begins with the key's present value, so it is never too late. Each is short, because one goes deaf if its bucket is made anew.
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		watching, stop := context.WithTimeout(ctx, 15*time.Second)
		var watcher jetstream.KeyWatcher
		if watcher, err = bucket.Watch(watching, fmt.Sprintf("run.%s.%s.*.%s", cluster, job.Namespace, job.UID)); err == nil {
			for entry := range watcher.Updates() {
				var e event.Event
				if entry != nil && json.Unmarshal(entry.Value(), &e) == nil && e.Data.Job.Outcome != event.OutcomeUnfinished {
					stop()
					return &e, nil
				}
			}
		}
		stop()
	}
	return nil, errors.Join(ctx.Err(), err)
}

func main() {
	url, bucket := flag.String("url", nats.DefaultURL, "the NATS server"), flag.String("bucket", "JOBS", "the sink's kv.bucket")
	cluster := flag.String("cluster", "default", "the cluster's name in jobherald's config")
	flag.Parse()
	if err := run(context.Background(), *url, *bucket, *cluster, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url, bucketName, cluster, file string) error {
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, configErr := kubeconfig.ClientConfig()
	namespace, _, _ := kubeconfig.Namespace() // it has the same error
	manifest, readErr := os.ReadFile(file)
	var job batchv1.Job
	if err := cmp.Or(configErr, readErr, yaml.Unmarshal(manifest, &job)); err != nil {
		return err
	}
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, jsErr := jetstream.New(conn)
	batch, batchErr := batchclient.NewForConfig(config)
	if err := cmp.Or(jsErr, batchErr); err != nil {
		return err
	}
	bucket, err := js.KeyValue(ctx, bucketName)
	if err != nil {
		return err
	}
	end, err := runJob(ctx, batch.Jobs(cmp.Or(job.Namespace, namespace)), bucket, cluster, &job)
	if err != nil {
		return err
	} else if end.Data.Job.Outcome != event.OutcomeSucceeded {
		return errors.New(end.Data.Summary)
	}
	fmt.Println(end.Data.Summary)
	return nil
}
