package audit

import (
	"context"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
)

// A real server takes minutes to drop a snapshot, so this has its answers written out.
func TestAuditGoesOnWhenItsListExpires(t *testing.T) {
	pageOf := func(name, next string) (feed.Page[*batchv1.Job], error) {
		return feed.Page[*batchv1.Job]{ListMeta: metav1.ListMeta{Continue: next}, Items: []*batchv1.Job{{ObjectMeta: metav1.ObjectMeta{Name: name}}}}, nil
	}
	source := feed.Source[*batchv1.Job]{List: func(_ context.Context, opts metav1.ListOptions) (feed.Page[*batchv1.Job], error) {
		switch opts.Continue {
		case "":
			return pageOf("first", "old")
		case "fresh":
			return pageOf("second", "")
		}
		expired := apierrors.NewResourceExpired("the continue parameter is too old")
		expired.ErrStatus.Continue = "fresh"
		return feed.Page[*batchv1.Job]{}, expired
	}}
	source.Watch = func(context.Context, metav1.ListOptions) (watch.Interface, error) {
		return nil, apierrors.NewBadRequest("this server cannot stream a list")
	}
	var names []string
	for job, err := range auditList(t.Context(), &auditor{}, source, kube.ListJobs) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, job.Name)
	}
	if !slices.Equal(names, []string{"first", "second"}) {
		t.Errorf("listed %q", names)
	}
}
