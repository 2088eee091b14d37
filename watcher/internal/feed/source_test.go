package feed_test

import (
	"context"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/feed"
)

func TestPagesAreSmallWhileTheObjectsAreLargeOrUnknown(t *testing.T) {
	sizes := []int{400_000, 50_000, 5000, 5000}
	var limits []int64
	source := feed.Source[*batchv1.Job]{List: func(_ context.Context, opts metav1.ListOptions) (page feed.Page[*batchv1.Job], _ error) {
		page.LargestBytes, limits = sizes[len(limits)], append(limits, opts.Limit)
		if len(limits) < len(sizes) {
			page.Continue = "more"
		}
		return page, nil
	}}
	for _, err := range source.Pages(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
	}
	if want := []int64{5, 5, 20, 100}; !slices.Equal(limits, want) {
		t.Errorf("the limits were %v, want %v", limits, want)
	}
}
