package audit

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher"
)

type requestSpy struct {
	next http.RoundTripper
	see  func(*http.Request)
}

func (s requestSpy) RoundTrip(request *http.Request) (*http.Response, error) {
	s.see(request)
	return s.next.RoundTrip(request)
}

func TestAuditOnlyListsAndReportsEachPageBeforeItAsksForTheNext(t *testing.T) {
	t.Parallel()
	const pageSize, count = 100, 110
	ctx := t.Context()
	namespace, err := shared.NewNamespace(ctx, "pages")
	if err != nil {
		t.Fatal(err)
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error {
			_, err := shared.BatchV1().Jobs(namespace).Create(ctx, jobs.Foreign(namespace, fmt.Sprint("job-", i)), metav1.CreateOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}

	reported, beforeSecondPage := map[string]int{}, 0
	cluster := rest.CopyConfig(shared.Config)
	cluster.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return requestSpy{next, func(request *http.Request) {
			query := request.URL.Query()
			if request.Method != http.MethodGet || !query.Has("limit") || query.Has("watch") {
				t.Errorf("not a page of a list: %s %s", request.Method, request.URL)
			}
			if strings.HasSuffix(request.URL.Path, "/jobs") && query.Has("continue") {
				beforeSecondPage = len(reported)
			}
		}}
	})
	opts := watcher.Options{Cluster: cluster, Config: &config.Config{Watch: config.Watch{Namespaces: []string{namespace}}}, Log: slog.Default()}
	for found, err := range watcher.Audit(ctx, opts, watcher.FindingKinds()) {
		if reported[found.Name]++; err != nil || reported[found.Name] > 1 {
			t.Fatalf("%s was reported twice, or: %v", found.Name, err)
		}
	}
	if len(reported) != count || beforeSecondPage != pageSize {
		t.Errorf("%d Jobs reported, %d before the second page; want %d and %d", len(reported), beforeSecondPage, count, pageSize)
	}
}
