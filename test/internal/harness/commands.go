package harness

import (
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
)

// Spawn starts a program that ends with the test at the latest.
func (e *Env) Spawn(variables []string, program string, args ...string) *child.Process {
	e.Helper()
	process, err := child.Start(variables, program, args...)
	e.Must(err)
	e.Cleanup(process.Kill)
	return process
}

// AwaitOutput waits until the program has printed text.
func (e *Env) AwaitOutput(process *child.Process, text string) {
	e.Helper()
	e.Must(process.Until(e.Context(), text, func() error {
		return await.That(strings.Contains(process.Stdout.String()+process.Stderr.String(), text), "it has said: %s", process.Stdout.Tail())
	}))
}

// Result is what a command printed, and its exit code.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// ExecAsAdmin runs a command with every right, in the daemon's namespace.
func (e *Env) ExecAsAdmin(args ...string) Result {
	e.Helper()
	return e.Exec(append(args, "--kubeconfig", e.Cluster.AdminKubeconfig(), "-n", e.Account.Namespace)...)
}

// Exec runs jobherald to its end.
func (e *Env) Exec(args ...string) Result {
	e.Helper()
	return e.AwaitExit(e.Spawn(e.Environment, e.Binary, args...))
}

// AwaitExit waits until the program has ended.
func (e *Env) AwaitExit(process *child.Process) Result {
	e.Helper()
	e.Until("the command to exit", func() error {
		select {
		case <-process.Exited():
			return nil
		default:
			return fmt.Errorf("it has said: %s", process.Stderr.Tail())
		}
	})
	return Result{process.Stdout.String(), process.Stderr.String(), process.Wait()}
}

// WantResult checks the exit code, and that the output holds each of texts.
func (e *Env) WantResult(got Result, code int, texts ...string) {
	e.Helper()
	if got.Code != code {
		e.Errorf("exit code %d, want %d\n%s%s", got.Code, code, got.Stdout, got.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(got.Stdout+got.Stderr, text) {
			e.Errorf("the output lacks %q:\n%s%s", text, got.Stdout, got.Stderr)
		}
	}
}

// WriteManifest returns the path of a YAML file with the Job.
func (e *Env) WriteManifest(job *batchv1.Job) string {
	e.Helper()
	text, err := yaml.Marshal(job)
	e.Must(err)
	return e.WriteFile(string(text))
}

// AsAdmin adds the flags that give a command every right, in the Jobs' namespace.
func (e *Env) AsAdmin(args ...string) []string {
	return append(args, "--kubeconfig", e.Cluster.AdminKubeconfig(), "-n", e.Namespace)
}

// LaunchUntil starts a command as admin, and returns once it has printed text.
func (e *Env) LaunchUntil(text string, args ...string) *child.Process {
	e.Helper()
	process := e.Spawn(nil, e.Binary, e.AsAdmin(args...)...)
	e.AwaitOutput(process, text)
	return process
}
