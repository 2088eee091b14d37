package main

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
)

const (
	jobKeys        = "/registry/jobs/"
	podKeys        = "/registry/pods/"
	cronJobKeys    = "/registry/cronjobs/"
	afterEveryName = "~"

	// tooManyToWatch is the number of Jobs that a restart of the API server takes in sooner than its watch would.
	tooManyToWatch = 30_000
)

// store writes copies of the templates: straight into etcd where the API server would take too long, and through it where it is measured.
type store struct {
	*cluster.Cluster
	etcd *etcd
	jobs [phases]*batchv1.Job
	pods [phases]*corev1.Pod
	// seeded is the number of Jobs at the last reset.
	seeded int
}

func newStore(ctx context.Context, c *cluster.Cluster) (*store, error) {
	s := &store{Cluster: c, etcd: newEtcd(c.EtcdURL())}
	_, err := c.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	for p := running; p < phases && err == nil; p++ {
		err = s.makeTemplates(ctx, p)
	}
	return s, err
}

var storageCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func putObject(key string, object runtime.Object, kind schema.GroupVersionKind) operation {
	object.GetObjectKind().SetGroupVersionKind(kind)
	return put(key, []byte(runtime.EncodeOrDie(storageCodec, object)))
}

func putJob(job *batchv1.Job) operation {
	return putObject(jobKeys+job.Namespace+"/"+job.Name, job, batchv1.SchemeGroupVersion.WithKind("Job"))
}

func putPod(pod *corev1.Pod) operation {
	return putObject(podKeys+pod.Namespace+"/"+pod.Name, pod, corev1.SchemeGroupVersion.WithKind("Pod"))
}

func (s *store) putBoth(w work, p phase) []operation {
	return []operation{putJob(s.job(w, p)), putPod(s.pod(w, p))}
}

// putEnd has the Pod end first, as it does in a cluster.
func (s *store) putEnd(w work, p phase) []operation {
	return []operation{putPod(s.pod(w, p)), putJob(s.job(w, p))}
}

func removeBoth(w work) []operation {
	return []operation{remove(jobKeys+w.subject(), ""), remove(podKeys+w.namespace+"/"+w.podName(), "")}
}

// seed writes many objects under each revision, so no daemon may be watching.
func (s *store) seed(ctx context.Context, count int, objects func(i int) []operation) error {
	const batch = 50 // etcd takes 128 operations at once
	return spread(ctx, (count+batch-1)/batch, 3, 0, func(ctx context.Context, n int) error {
		var operations []operation
		for i := n * batch; i < min((n+1)*batch, count); i++ {
			operations = append(operations, objects(i)...)
		}
		return s.etcd.commit(ctx, operations...)
	})
}

// reset leaves the cluster with just the shared CronJobs, and these Jobs and their Pods, all running.
func (s *store) reset(ctx context.Context, all []work) error {
	cronJobs := make([]work, sharedCronJobs)
	for i := range cronJobs {
		cronJobs[i] = oneOff(sharedCronJob(i))
	}
	return s.resetTo(ctx, cronJobs, all)
}

func (s *store) resetTo(ctx context.Context, cronJobs, all []work) error {
	write := func() error {
		var errs []error
		for _, prefix := range []string{jobKeys, podKeys, cronJobKeys} {
			errs = append(errs, s.etcd.commit(ctx, remove(prefix, prefix+afterEveryName)))
		}
		errs = append(errs, s.seed(ctx, len(cronJobs), func(i int) []operation {
			return []operation{s.putCronJob(cronJobs[i], time.Now(), 0)}
		}))
		return errors.Join(append(errs, s.seed(ctx, len(all), func(i int) []operation { return s.putBoth(all[i], running) }))...)
	}
	before := s.seeded
	s.seeded = len(all)
	if max(before, len(all)) > tooManyToWatch {
		return s.withoutAPIServer(ctx, write)
	}
	return errors.Join(write(), s.awaitCaches(ctx))
}

// withoutAPIServer stops the API server, calls write, and starts the server again.
func (s *store) withoutAPIServer(ctx context.Context, write func() error) error {
	s.StopAPIServer()
	writeErr := write()
	if err := s.StartAPIServer(ctx); err != nil && !errors.Is(err, context.DeadlineExceeded) { // awaitCaches waits longer
		return errors.Join(writeErr, err)
	}
	return errors.Join(writeErr, s.awaitCaches(ctx))
}

// awaitCaches returns when the API server has taken in all that etcd has.
func (s *store) awaitCaches(ctx context.Context) error {
	check := func() error {
		if err := s.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		present, err := s.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		fromCache := metav1.ListOptions{
			ResourceVersion: present.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, LabelSelector: "no-such-label",
		}
		_, jobsErr := s.BatchV1().Jobs("").List(ctx, fromCache)
		_, podsErr := s.CoreV1().Pods("").List(ctx, fromCache)
		_, cronJobsErr := s.BatchV1().CronJobs("").List(ctx, fromCache)
		return errors.Join(jobsErr, podsErr, cronJobsErr)
	}
	return retryOnTimeout(ctx, func() error { return await.Until(ctx, "the API server's caches", check) })
}

// fail has the API server end the Pod and then the Job. It returns the time at which the Job's request was sent.
func (s *store) fail(ctx context.Context, w work) (sent time.Time, err error) {
	if _, err := s.CoreV1().Pods(w.namespace).UpdateStatus(ctx, s.pod(w, failed), asKubelet); err != nil {
		return sent, err
	}
	return s.failJob(ctx, w)
}

// failFast ends the Pod in etcd, which leaves all of the API server's time for writes to Jobs.
func (s *store) failFast(ctx context.Context, w work) (sent time.Time, err error) {
	if err := s.etcd.commit(ctx, putPod(s.pod(w, failed))); err != nil {
		return sent, err
	}
	return s.failJob(ctx, w)
}

func (s *store) failJob(ctx context.Context, w work) (sent time.Time, err error) {
	job := s.job(w, failed)
	job.ManagedFields = nil // the server goes by those that it has
	sent = time.Now()
	_, err = s.BatchV1().Jobs(w.namespace).UpdateStatus(ctx, job, asController)
	return sent, err
}

// failAndDelete does in etcd what a TTL of 0 does.
func (s *store) failAndDelete(ctx context.Context, w work) error {
	return s.etcd.commitEach(ctx, append(s.putEnd(w, failed), removeBoth(w)...)...)
}

// runBriefly takes a new Job through its whole life.
func (s *store) runBriefly(ctx context.Context, w work) error {
	return errors.Join(s.etcd.commitEach(ctx, s.putBoth(w, running)...), s.failAndDelete(ctx, w))
}
