//go:build node

package node

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/jobherald/jobherald/test/internal/cluster"
)

func TestSmokeARealContainerRunsAndReachesTheHost(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello from the host") }))
	defer server.Close()
	url, err := cluster.Expose(ctx, server.URL)
	if err != nil {
		t.Fatal(err)
	}
	namespace, err := shared.NewNamespace(ctx, "smoke")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := shared.Kubectl(ctx, "", "-n", namespace, "create", "job", "fetch", "--image", cluster.Busybox, "--", "wget", "-qO-", url); err != nil {
		t.Fatal(err)
	}
	if _, err := shared.Kubectl(ctx, "", "-n", namespace, "wait", "job/fetch", "--for", "condition=Complete", "--timeout", "3m"); err != nil {
		t.Fatal(err)
	}
	output, err := shared.Kubectl(ctx, "", "-n", namespace, "logs", "job/fetch")
	if err != nil || output != "hello from the host" {
		t.Errorf("the container printed %q (%v)", output, err)
	}
}
