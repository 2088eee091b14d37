package e2e

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func TestCtrlCLeavesTheJobRunningAndSaysSo(t *testing.T) {
	e := harness.New(t)
	job := jobs.Real(e.Namespace, "long", cluster.Runs)
	process := e.LaunchUntil("started", "submit", "-f", e.WriteManifest(job))
	process.Signal(os.Interrupt)
	e.WantResult(e.AwaitExit(process), 130, "long is left running", "jobherald wait -n "+e.Namespace+" job/long")
	harness.WantEqual(e, "the Job's deletion time", e.Get(job).DeletionTimestamp, nil)
}

func TestOnATerminalWaitShowsProgressAndOnlyItsOwnEscapeCodes(t *testing.T) {
	e := harness.New(t)
	for name, noColor := range map[string]string{"coloured": "", "plain": "1"} {
		job := e.Create(jobs.Foreign(e.Namespace, name, func(job *batchv1.Job) { job.Spec.Completions = new(int32(4)) }),
			jobs.Started(time.Now().Add(-3*time.Hour)), func(job *batchv1.Job) { job.Status.Succeeded = 1 })
		command := exec.CommandContext(e.Context(), e.Binary, e.AsAdmin("wait", name)...)
		command.Env = append(os.Environ(), "TERM=xterm", "NO_COLOR="+noColor)
		terminal, err := pty.Start(command)
		e.Must(err)
		var shown child.Buffer
		closed := make(chan struct{})
		go func() {
			defer close(closed)
			_, _ = io.Copy(&shown, terminal) // it ends with an error when the command exits
		}()
		e.Until("the bar", func() error {
			return await.That(strings.Contains(shown.String(), "[#####---------------] 1/4"), "it shows %q", shown.String())
		})
		harness.WantEqual(e, "whether it shows the Job's time, not the wait's", strings.Contains(shown.String(), name+"  3h"), true)
		e.SetStatus(job, jobs.Failed(time.Now(), "\x1b]0;title\a\x1b[2J\u009b31m"))
		_ = command.Wait()
		<-closed
		e.Must(terminal.Close())

		harness.WantEqual(e, "the exit code", command.ProcessState.ExitCode(), 1)
		harness.WantEqual(e, "colour in "+name, strings.Contains(shown.String(), "\x1b[31mJob"), noColor == "")
		if rest := regexp.MustCompile(`\x1b\[(A|J|31m|m)`).ReplaceAllString(shown.String(), ""); strings.ContainsAny(rest, "\x1b\a\u009b") {
			t.Errorf("the terminal got %q", rest)
		}
	}
}
