package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
)

// process is a program whose memory is measured.
type process struct {
	*child.Process
	id    string
	began time.Time
}

func (b *bench) startProcess(ctx context.Context, env []string, command ...string) (p *process, err error) {
	p = &process{began: time.Now()}
	// The shell tells its ID, which the program then takes over.
	p.Process, err = child.Start(env, "sh", append([]string{"-c", `echo $$; exec "$@"`, "sh"}, command...)...)
	if err != nil {
		return nil, err
	}
	b.cleanups = append(b.cleanups, p.Kill)
	return p, await.Until(ctx, "the process's ID", func() error {
		var told bool
		p.id, _, told = strings.Cut(p.Stdout.String(), "\n")
		return await.That(told, "it has printed nothing")
	})
}

func (p *process) peakMiB() (float64, error) { return p.memoryMiB("VmHWM") }

// binaryMiB is the part of its RSS that is pages of its own file, which the kernel can reclaim.
func (p *process) binaryMiB() (float64, error) { return p.memoryMiB("RssFile") }

func (p *process) memoryMiB(key string) (float64, error) {
	return procMiB(filepath.Join(p.id, "status"), key)
}

func procMiB(file, key string) (float64, error) {
	text, err := os.ReadFile(filepath.Join("/proc", file))
	if err != nil {
		return 0, fmt.Errorf("memory is read from Linux's /proc: %w", err)
	}
	var kiB float64
	_, value, _ := strings.Cut(string(text), key+":")
	if _, err := fmt.Sscan(value, &kiB); err != nil {
		return 0, fmt.Errorf("%s in /proc/%s: %w", key, file, err)
	}
	return kiB / 1024, nil
}
