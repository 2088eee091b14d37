package e2e

import (
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/audit"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func TestAuditOnlyReadsAndReportsEachJobOnceHoweverTheListComes(t *testing.T) {
	t.Parallel()
	const firstPages, count = 5 + 100, 110
	ctx, shared := t.Context(), harness.SharedCluster(t)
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

	for name, c := range map[string]struct {
		streamBytes int64
		// beforeLastPage is how many Jobs have been reported when the last page is asked for.
		beforeLastPage int
	}{
		"as a stream":                 {streamBytes: math.MaxInt64},
		"without streams":             {beforeLastPage: firstPages},
		"as a stream that breaks off": {streamBytes: 50_000, beforeLastPage: firstPages},
	} {
		if !cluster.StreamsLists() {
			c.beforeLastPage = firstPages
		}
		reported, beforeLastPage := map[string]int{}, 0
		server := rest.CopyConfig(shared.Config)
		server.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				query := request.URL.Query()
				isStream := query.Has("sendInitialEvents")
				if request.Method != http.MethodGet || !isStream && !query.Has("limit") && request.URL.Path != "/api/v1/namespaces/"+namespace {
					t.Errorf("%s: not part of a list: %s %s", name, request.Method, request.URL)
				}
				if strings.HasSuffix(request.URL.Path, "/jobs") && query.Has("continue") {
					beforeLastPage = len(reported)
				}
				response, err := next.RoundTrip(request)
				if isStream && err == nil {
					response.Body = struct {
						io.Reader
						io.Closer
					}{io.LimitReader(response.Body, c.streamBytes), response.Body}
				}
				return response, err
			})
		})
		opts := watcher.Options{Cluster: server, Config: &config.Config{Watch: config.Watch{Namespaces: []string{namespace}}}, Log: slog.Default()}
		for found, err := range audit.Run(ctx, opts, audit.Kinds(), nil) {
			reported[found.Name]++
			if err != nil || reported[found.Name] > 1 {
				t.Fatalf("%s: %s was reported twice, or: %v", name, found.Name, err)
			}
		}
		if len(reported) != count || beforeLastPage != c.beforeLastPage {
			t.Errorf("%s: %d Jobs reported, %d before the last page; want %d and %d", name, len(reported), beforeLastPage, count, c.beforeLastPage)
		}
	}
}
