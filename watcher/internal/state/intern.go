package state

import (
	"cmp"
	"hash/maphash"
	"maps"
	"reflect"
	"strings"
)

const (
	// maxInterned bounds each table. One that is full starts afresh, which only costs some sharing.
	maxInterned = 1024
	// Larger maps and lists are left as they are, so that the tables stay small.
	maxInternedItems = 32
)

// Interner has records share their equal parts, which are about half of what a Job takes in memory.
// It changes the records, so no snapshot may have them yet. The zero Interner is ready for one goroutine at a time.
type Interner struct {
	strings     table[string, string]
	labels      table[uint64, map[string]string]
	templates   table[templateKey, *Template]
	annotations table[Annotations, *Annotations]
}

// Job interns a Job.
func (in *Interner) Job(job *Job) {
	job.Namespace, job.Labels, job.Template = in.String(job.Namespace), in.labelsLike(job.Labels), in.templateLike(cmp.Or(job.Template, &Template{}))
}

// Pod interns a Pod.
func (in *Interner) Pod(pod *Pod) {
	pod.Node, pod.Busy.Container = in.String(pod.Node), in.String(pod.Busy.Container)
}

// CronJob interns a CronJob.
func (in *Interner) CronJob(cronJob *CronJob) {
	cronJob.Namespace, cronJob.Annotations = in.String(cronJob.Namespace), in.annotationsLike(cronJob.Annotations)
	if template := cronJob.Template; template != nil {
		template.Labels, template.Annotations = in.labelsLike(template.Labels), in.annotationsLike(template.Annotations)
	}
}

// String interns a name, or other short text.
func (in *Interner) String(text string) string {
	if text == "" {
		return ""
	}
	return in.strings.getOrAdd(text, text)
}

func (in *Interner) annotationsLike(own *Annotations) *Annotations {
	if own == nil {
		return nil
	}
	return in.annotations.getOrAdd(*own, own)
}

// templateKey tells most templates apart.
type templateKey struct{ ownerUID, generateName, containers string }

func (in *Interner) templateLike(own *Template) *Template {
	if len(own.Containers)+len(own.InitContainers) > maxInternedItems {
		return own
	}
	key := templateKey{generateName: own.GenerateName, containers: strings.Join(own.Containers, ",")}
	if own.Owner != nil {
		key.ownerUID = own.Owner.UID
	}
	if shared := in.templates[key]; reflect.DeepEqual(shared, own) {
		return shared
	}
	delete(in.templates, key)
	return in.templates.getOrAdd(key, own)
}

var labelSeed = maphash.MakeSeed()

func (in *Interner) labelsLike(labels map[string]string) map[string]string {
	if len(labels) == 0 || len(labels) > maxInternedItems {
		return labels
	}
	var hash uint64
	for key, value := range labels {
		hash += maphash.Comparable(labelSeed, [2]string{key, value})
	}
	if shared := in.labels[hash]; maps.Equal(shared, labels) {
		return shared
	}
	// Labels that name their Job are never equal, but most of their text is.
	own := make(map[string]string, len(labels))
	for key, value := range labels {
		own[in.String(key)] = in.String(value)
	}
	in.labels.getOrAdd(hash, own)
	return own
}

type table[K comparable, V any] map[K]V

func (t *table[K, V]) getOrAdd(key K, value V) V {
	if shared, found := (*t)[key]; found {
		return shared
	}
	if *t == nil || len(*t) == maxInterned {
		*t = table[K, V]{}
	}
	(*t)[key] = value
	return value
}
