// Package tutorial follows docs/tutorial.md on a real control plane. test/node follows it with real containers too.
package tutorial

import (
	"strconv"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/manual"
	"github.com/jobherald/jobherald/test/internal/repo"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTheTutorialWorksAsWritten(t *testing.T) {
	// No container runs here, so an annotation tells the stand-in for the kubelet how the Job's command would end.
	const template = "\n  template:\n"
	const exitsWith3 = "    metadata: {annotations: {" + cluster.ExitCodes + ": '3'}}\n"
	local := strings.NewReplacer(template, template+exitsWith3, "8000", strconv.Itoa(child.FreePort()))

	manual.NewTerminal(t, harness.SharedCluster(t), harness.Binary(t)).Follow(repo.Path("docs", "tutorial.md"), local)
}
