// Package child runs programs that must not outlive their parent.
package child

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"

	"github.com/jobherald/jobherald/test/internal/await"
)

// Process is a running program, and all that it has printed.
type Process struct {
	Stdout, Stderr Buffer
	command        *exec.Cmd
	exited         chan struct{}
}

// Start runs the program with env added to this process's environment.
func Start(env []string, program string, args ...string) (*Process, error) {
	p := &Process{command: newCommand(context.Background(), env, program, args), exited: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = &p.Stdout, &p.Stderr
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so no test may get that thread and end it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- p.command.Start()
		_ = p.command.Wait() // Wait below gives the exit code
		close(p.exited)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func newCommand(ctx context.Context, env []string, program string, args []string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env, command.SysProcAttr = append(os.Environ(), env...), attributes()
	command.Dir = os.TempDir() // nothing may depend on running in the checkout
	return command
}

// Signal does nothing to a process that has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	<-p.exited
	return p.command.ProcessState.ExitCode()
}

// Kill is kill -9, and returns when the process is gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	p.Wait()
}

// While returns a context that also ends when the process does.
func (p *Process) While(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-p.exited:
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// Until is await.Until, but gives up when the process exits.
func (p *Process) Until(ctx context.Context, what string, check func() error) error {
	ctx, cancel := p.While(ctx)
	defer cancel()
	if err := await.Until(ctx, what, check); err != nil {
		return fmt.Errorf("%w\n%s", err, p.Stderr.Tail())
	}
	return nil
}

// Buffer can be read while it is written.
type Buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Tail returns the last few kilobytes.
func (b *Buffer) Tail() string {
	text := b.String()
	return text[max(len(text)-6000, 0):]
}
