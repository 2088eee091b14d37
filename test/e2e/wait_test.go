package e2e

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

func (e *env) manifest(job *batchv1.Job) string {
	e.Helper()
	text, err := yaml.Marshal(job)
	e.must(err)
	return e.writeFile(string(text))
}

func (e *env) asAdmin(args ...string) []string {
	return append(args, "--kubeconfig", e.cluster.AdminKubeconfig(), "-n", e.namespace)
}

// launchUntil starts a command, and returns once it has said text.
func (e *env) launchUntil(text string, args ...string) *child.Process {
	e.Helper()
	process := e.spawn(nil, e.binary, e.asAdmin(args...)...)
	e.awaitOutput(process, text)
	return process
}

func TestFiftyReplacementsMeetNoConflict(t *testing.T) {
	e := newEnv(t)
	e.binary = loadBinary
	ends, runs := e.manifest(jobs.Real(e.namespace, "again", "0")), jobs.Real(e.namespace, "again", cluster.Runs)
	for round := range 50 {
		switch round % 5 {
		case 1: // someone else's deletion is under way
			e.deleteWith(runs, "Foreground")
		case 3: // the old Job still runs
			e.deleteWith(runs, "Foreground")
			e.wantResult(e.exec(e.asAdmin("wait", "job/again", "--for", "deleted")...), 0)
			e.awaitPod(e.create(runs), corev1.PodRunning)
		}
		if e.wantResult(e.exec(e.asAdmin("submit", "--replace", "-f", ends)...), 0, "succeeded"); e.Failed() {
			t.Fatalf("in round %d", round)
		}
	}
}

func TestWaitingOutlastsARestartOfTheAPIServer(t *testing.T) {
	e := newPrivateEnv(t)
	fails, goes := e.foreign("fails", running()), e.foreign("goes", succeeded())
	forVerdict, forDeletion := e.launchUntil("started", "wait", "job/fails"), e.launchUntil("no one has deleted it", "wait", "job/goes", "--for", "deleted")
	submitted := jobs.Foreign(e.namespace, "submitted")
	forSubmitted := e.launchUntil("created", "submit", "-f", e.manifest(submitted))

	// Frozen, they come back to a server that no longer has the history of what they wait for.
	all := []*child.Process{forVerdict, forDeletion, forSubmitted}
	for _, process := range all {
		process.Signal(syscall.SIGSTOP)
	}
	e.restartAPIServer()
	e.setStatus(fails, failed())
	e.setStatus(submitted, succeeded())
	e.delete(goes)
	e.restartAPIServer()
	for _, process := range all {
		process.Signal(syscall.SIGCONT)
	}
	e.wantResult(e.outcome(forVerdict), 1, "fails failed")
	e.wantResult(e.outcome(forDeletion), 0, "goes was deleted")
	e.wantResult(e.outcome(forSubmitted), 0, "submitted succeeded")
}

func TestCtrlCLeavesTheJobRunningAndSaysSo(t *testing.T) {
	e := newEnv(t)
	job := jobs.Real(e.namespace, "long", cluster.Runs)
	process := e.launchUntil("started", "submit", "-f", e.manifest(job))
	process.Signal(os.Interrupt)
	e.wantResult(e.outcome(process), 130, "long is left running", "jobherald wait -n "+e.namespace+" job/long")
	wantEqual(e, "the Job's deletion time", e.get(job).DeletionTimestamp, nil)
}

func TestOnATerminalWaitShowsProgressAndOnlyItsOwnEscapeCodes(t *testing.T) {
	e := newEnv(t)
	for name, noColor := range map[string]string{"coloured": "", "plain": "1"} {
		job := e.create(jobs.Foreign(e.namespace, name, func(job *batchv1.Job) { job.Spec.Completions = new(int32(4)) }),
			running(), func(job *batchv1.Job) { job.Status.Succeeded = 1 })
		command := exec.CommandContext(e.ctx, e.binary, e.asAdmin("wait", name)...)
		command.Env = append(os.Environ(), "TERM=xterm", "NO_COLOR="+noColor)
		terminal, err := pty.Start(command)
		e.must(err)
		var shown child.Buffer
		closed := make(chan struct{})
		go func() {
			defer close(closed)
			_, _ = io.Copy(&shown, terminal) // it ends with an error when the command exits
		}()
		e.until("the bar", func() error {
			return await.That(strings.Contains(shown.String(), "[#####---------------] 1/4"), "it shows %q", shown.String())
		})
		e.setStatus(job, jobs.Failed(time.Now(), "\x1b]0;title\a\x1b[2J\u009b31m"))
		_ = command.Wait()
		<-closed
		e.must(terminal.Close())

		wantEqual(e, "the exit code", command.ProcessState.ExitCode(), 1)
		wantEqual(e, "colour in "+name, strings.Contains(shown.String(), "\x1b[31mJob"), noColor == "")
		if rest := regexp.MustCompile(`\x1b\[(A|J|31m|m)`).ReplaceAllString(shown.String(), ""); strings.ContainsAny(rest, "\x1b\a\u009b") {
			t.Errorf("the terminal got %q", rest)
		}
	}
}
