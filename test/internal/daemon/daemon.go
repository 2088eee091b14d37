// Package daemon builds and runs the real jobherald binary.
package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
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
	"github.com/jobherald/jobherald/test/internal/repo"
)

// Install runs `go install` on a main package of the checkout, into dir, and returns the binary.
// It has the race detector if the caller has.
func Install(ctx context.Context, dir, mainPackage string) (string, error) {
	info, ok := debug.ReadBuildInfo()
	return install(ctx, dir, mainPackage, ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

// InstallForLoad never has the race detector, which would be what a test under load measures.
func InstallForLoad(ctx context.Context, dir string) (string, error) {
	return install(ctx, dir, "./cmd/jobherald", false)
}

func install(ctx context.Context, dir, mainPackage string, race bool) (string, error) {
	command := exec.CommandContext(ctx, "go", "install", "-race="+strconv.FormatBool(race), mainPackage)
	// An interrupted build leaves its scratch files, so they go where the caller cleans up.
	command.Dir, command.Env = repo.Path(), append(os.Environ(), "GOBIN="+dir, "GOTMPDIR="+dir)
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go install: %w\n%s", err, output)
	}
	return filepath.Join(dir, filepath.Base(mainPackage)), nil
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
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+listening[0].Address+route, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", route, response.Status)
	}
	return string(body), err
}

// Metric returns the sum of the series that start with prefix, such as `jobherald_queue_depth{sink="a"}`.
func (d *Daemon) Metric(ctx context.Context, prefix string) (float64, error) {
	text, err := d.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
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

// Terminate sends SIGTERM, and fails unless the daemon then exits with 0.
func (d *Daemon) Terminate() error {
	d.Signal(syscall.SIGTERM)
	code := d.Wait()
	return await.That(code == 0, "exit code %d after SIGTERM:\n%s", code, d.Stderr.Tail())
}
