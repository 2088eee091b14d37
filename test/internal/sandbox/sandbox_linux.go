// Package sandbox runs the calling program again in private network, mount, PID and cgroup
// namespaces, where a kubelet and a container runtime can work without touching the host.
//
// There are three processes. The first prepares and cleans up. The second is PID 1: it joins the
// sandbox's cgroups and reaps orphans. The third, whose cgroup namespace starts there, does the work.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
)

const (
	stageVariable = "JOBHERALD_SANDBOX_STAGE"
	stageInit     = "init"
	stageWork     = "work"
)

// Run calls prepare on the host and then work in the sandbox, from where no network can be reached,
// and returns work's exit code. Both get the same folder. It is deleted at the end, along with
// every process, mount, network device and cgroup that work has made. Call Run first thing in main.
func Run(prepare func(ctx context.Context, dir string) error, work func(ctx context.Context, dir string) (int, error)) (int, error) {
	ctx := context.Background()
	switch os.Getenv(stageVariable) {
	case stageInit:
		return runInit(ctx)
	case stageWork:
		if err := isolate(); err != nil {
			return 0, fmt.Errorf("setting up the sandbox: %w", err)
		}
		return work(ctx, os.TempDir())
	default:
		return runOnHost(ctx, prepare)
	}
}

func runOnHost(ctx context.Context, prepare func(context.Context, string) error) (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, errors.New(`running containers needs root; try: sudo --preserve-env env "PATH=$PATH" make test-node`)
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	dir, err := os.MkdirTemp("", "jobherald-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := prepare(ctx, dir); err != nil {
		return 0, err
	}
	cgroups, err := cgroupPaths(filepath.Base(dir))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, removeCgroups(context.WithoutCancel(ctx), cgroups)) }()
	command := again(ctx, stageInit, syscall.CLONE_NEWNET|syscall.CLONE_NEWNS|syscall.CLONE_NEWPID)
	command.Env = append(command.Env, "TMPDIR="+dir)
	if err := command.Start(); err != nil {
		return 0, fmt.Errorf("cannot make namespaces (in a container, this needs --privileged): %w", err)
	}
	if err := command.Wait(); !command.ProcessState.Exited() {
		return 0, err
	}
	return command.ProcessState.ExitCode(), nil
}

// runInit returns when the work has ended. Its exit then makes the kernel kill all that is left.
func runInit(ctx context.Context) (int, error) {
	cgroups, err := cgroupPaths(filepath.Base(os.TempDir()))
	if err != nil {
		return 0, err
	}
	if err := joinCgroups(cgroups); err != nil {
		return 0, err
	}
	command := again(ctx, stageWork, syscall.CLONE_NEWCGROUP)
	if err := command.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		case pid == command.Process.Pid && status.Signaled():
			return 0, fmt.Errorf("the sandboxed program got signal %q", status.Signal())
		case pid == command.Process.Pid:
			return status.ExitStatus(), nil
		}
	}
}

func again(ctx context.Context, stage string, namespaces uintptr) *exec.Cmd {
	command := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	command.Env = append(os.Environ(), stageVariable+"="+stage)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	return command
}

// isolate keeps the paths and sysctls that the kubelet and containerd insist on off the host.
func isolate() error {
	if err := mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	for _, path := range []string{"/run", "/var/log", "/var/lib"} {
		if err := mount("tmpfs", path, "tmpfs", 0, "mode=755"); err != nil {
			return err
		}
	}
	for _, sysctl := range []string{
		"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
	} {
		path, private := filepath.Join("/proc/sys", sysctl), filepath.Join("/run", filepath.Base(sysctl))
		if err := copyFile(path, private); err != nil {
			return err
		}
		if err := mount(private, path, "", syscall.MS_BIND, ""); err != nil {
			return err
		}
	}
	if err := remountCgroups(); err != nil {
		return err
	}
	// The kubelet needs shared mounts. The link to the host's was cut above.
	return mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, "")
}

func mount(source, target, kind string, flags uintptr, options string) error {
	return os.NewSyscallError("mount "+target, syscall.Mount(source, target, kind, flags, options))
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}
