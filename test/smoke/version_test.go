package smoke

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/harness"
)

func TestTheServerHasTheVersionAskedFor(t *testing.T) {
	t.Parallel()
	asked := strings.TrimPrefix(cmp.Or(os.Getenv(binaries.KubernetesVariable), "1.34"), "v")
	server, err := harness.SharedCluster(t).Discovery().ServerVersion()
	if err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`^v` + regexp.QuoteMeta(asked) + `\b`).MatchString(server.GitVersion) {
		t.Errorf("the server is %s, and not %s", server.GitVersion, asked)
	}
}
