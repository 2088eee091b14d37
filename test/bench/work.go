package main

import (
	"crypto/sha256"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// sharedCronJobs is how many CronJobs the cluster has in every scenario.
const sharedCronJobs = 200

func sharedCronJob(i int) string { return fmt.Sprintf("scheduled-%03d", i) }

// work names a Job and its Pod. All else about them follows from the names.
type work struct {
	namespace, name string
	created         time.Time
	// cronJob names the owner, and is empty for a one-off Job. Such a Job may have a generateName.
	cronJob, generateName string
}

func oneOff(name string) work { return work{namespace: namespace, name: name, created: time.Now()} }

// subject is that of its events, and the end of its key in etcd.
func (w work) subject() string { return w.namespace + "/" + w.name }

func (w work) in(namespace string) work {
	w.namespace = namespace
	return w
}

// newWork returns a mix in which every other Job is a run of one of the shared CronJobs.
func newWork(prefix string, count int) []work {
	all := make([]work, count)
	for i := range all {
		all[i] = oneOff(fmt.Sprintf("%s-%07d", prefix, i))
		if i%2 == 1 {
			all[i].cronJob = sharedCronJob(diceFor(all[i].name).IntN(sharedCronJobs))
		}
	}
	return all
}

func (w work) createdAt(at time.Time) work {
	w.created = at
	return w
}

func (w work) podName() string { return w.name + "-" + diceFor(w.name).hex(5) }

// ended is a minute after the start, or now if that is sooner.
func (w work) ended() time.Time { return w.created.Add(min(time.Since(w.created), time.Minute)) }

// uidOf looks random, so that the saved state compresses no better than a real one.
func uidOf(name string) types.UID {
	h := sha256.Sum256([]byte(name))
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16]))
}

func (w work) stamp(meta *metav1.ObjectMeta, name string) {
	meta.Namespace, meta.Name, meta.UID, meta.CreationTimestamp, meta.ResourceVersion = w.namespace, name, uidOf(name), metav1.NewTime(w.created), ""
}

// generatedLabels are those that the API server adds to a Job's Pod template.
func (w work) generatedLabels() map[string]string {
	uid := string(uidOf(w.name))
	return map[string]string{batchv1.JobNameLabel: w.name, "job-name": w.name, batchv1.ControllerUidLabel: uid, "controller-uid": uid}
}
