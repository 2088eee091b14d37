package e2e

import (
	"fmt"
	"strings"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
)

// spawn starts a program that ends with the test at the latest.
func (e *env) spawn(variables []string, program string, args ...string) *child.Process {
	e.Helper()
	process, err := child.Start(variables, program, args...)
	e.must(err)
	e.Cleanup(process.Kill)
	return process
}

func (e *env) awaitOutput(process *child.Process, text string) {
	e.Helper()
	e.must(process.Until(e.ctx, text, func() error {
		return await.That(strings.Contains(process.Stdout.String()+process.Stderr.String(), text), "it has said: %s", process.Stdout.Tail())
	}))
}

type result struct {
	stdout, stderr string
	code           int
}

// cli runs a command with every right, in the daemon's namespace.
func (e *env) cli(args ...string) result {
	e.Helper()
	return e.exec(append(args, "--kubeconfig", e.cluster.AdminKubeconfig(), "-n", e.account.Namespace)...)
}

func (e *env) exec(args ...string) result {
	e.Helper()
	return e.outcome(e.spawn(e.variables, e.binary, args...))
}

func (e *env) outcome(process *child.Process) result {
	e.Helper()
	e.until("the command to exit", func() error {
		select {
		case <-process.Exited():
			return nil
		default:
			return fmt.Errorf("it has said: %s", process.Stderr.Tail())
		}
	})
	return result{process.Stdout.String(), process.Stderr.String(), process.Wait()}
}

// wantResult checks the exit code, and that the output holds each of texts.
func (e *env) wantResult(got result, code int, texts ...string) {
	e.Helper()
	if got.code != code {
		e.Errorf("exit code %d, want %d\n%s%s", got.code, code, got.stdout, got.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(got.stdout+got.stderr, text) {
			e.Errorf("the output lacks %q:\n%s%s", text, got.stdout, got.stderr)
		}
	}
}
