// Package daemon builds and runs the real jobherald binary.
package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/fetch"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// Install builds a main package of the checkout, into dir, and returns the binary.
// It has the race detector if the caller has.
func Install(ctx context.Context, dir, mainPackage string) (string, error) {
	info, ok := debug.ReadBuildInfo()
	return install(ctx, dir, mainPackage, ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

// InstallForLoad never has the race detector, which would be what a test under load measures.
func InstallForLoad(ctx context.Context, dir string) (string, error) {
	return install(ctx, dir, "./cmd/jobherald", false)
}

// install has `go run` copy the program instead of running it. Unlike `go install`, that keeps the
// linked binary in the build cache, so it is linked once for all packages of tests.
func install(ctx context.Context, dir, mainPackage string, race bool) (string, error) {
	binary := filepath.Join(dir, filepath.Base(mainPackage))
	command := exec.CommandContext(ctx, "go", "run", "-race="+strconv.FormatBool(race), "-exec", "cp", mainPackage, binary)
	// An interrupted build leaves its scratch files, so they go where the caller cleans up.
	command.Dir, command.Env = repo.Path(), append(os.Environ(), "GOTMPDIR="+dir)
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", mainPackage, err, output)
	}
	return binary, nil
}

// Daemon is one replica. Its config must listen on "127.0.0.1:0".
type Daemon struct{ *child.Process }

// Start runs `jobherald run` and does not wait for it.
func Start(binary, kubeconfig, configPath string, env ...string) (*Daemon, error) {
	process, err := child.Start(env, binary, "run", "--kubeconfig", kubeconfig, "--config", configPath)
	return &Daemon{process}, err
}

// LogLine is the part of a log line that tests look at.
type LogLine struct{ Level, Msg, Err, Address, Identity string }

// Logged returns the log lines whose message holds text.
func (d *Daemon) Logged(text string) []LogLine {
	var lines []LogLine
	for raw := range strings.Lines(d.Stderr.String()) {
		var line LogLine
		if strings.Contains(raw, text) && json.Unmarshal([]byte(raw), &line) == nil && strings.Contains(line.Msg, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Get fetches one of the daemon's routes.
func (d *Daemon) Get(ctx context.Context, route string) (string, error) {
	listening := d.Logged("listening")
	if len(listening) == 0 {
		return "", fmt.Errorf("not listening yet: %s", d.Stderr.Tail())
	}
	return fetch.Text(ctx, "http://"+listening[0].Address+route)
}

// Metric returns the sum of the series that start with prefix, such as `jobherald_queue_depth{sink="a"}`.
func (d *Daemon) Metric(ctx context.Context, prefix string) (float64, error) {
	text, err := d.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	return Sum(text, prefix)
}

// Sum is Metric for the text of a scrape.
func Sum(text, prefix string) (float64, error) {
	sum, found := 0.0, false
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			if err != nil {
				return 0, err
			}
			sum, found = sum+value, true
		}
	}
	return sum, await.That(found, "there is no metric %s", prefix)
}

// AwaitReady waits for /readyz.
func (d *Daemon) AwaitReady(ctx context.Context) error {
	return d.Until(ctx, "readiness", func() error {
		_, err := d.Get(ctx, "/readyz")
		return err
	})
}

// AwaitPage waits until the API and the page are served, and returns their address.
func (d *Daemon) AwaitPage(ctx context.Context) (url string, err error) {
	err = d.Until(ctx, "the page", func() error {
		serving := d.Logged("serving the API")
		if len(serving) > 0 {
			url = "http://" + serving[0].Address
		}
		return await.That(url != "", "it is not served yet")
	})
	return url, err
}

// Terminate sends SIGTERM, and fails unless the daemon then exits with 0.
func (d *Daemon) Terminate() error {
	d.Signal(syscall.SIGTERM)
	code := d.Wait()
	return await.That(code == 0, "exit code %d after SIGTERM:\n%s", code, d.Stderr.Tail())
}
