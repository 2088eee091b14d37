package console_test

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/console"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/sinktest"
	"github.com/jobherald/jobherald/watcher/event"
)

type screen struct {
	mu     sync.Mutex
	text   string
	broken bool
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken {
		return 0, io.ErrClosedPipe
	}
	s.text += string(data)
	return len(data), nil
}

func (s *screen) lines() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(strings.Lines(s.text))
}

func (s *screen) setBroken(broken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken = broken
}

func TestConformance(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			sinktest.Run(t, func(*testing.T) sinktest.Target {
				s := &screen{}
				return sinktest.Target{
					Kind: console.Kind(), Settings: "{format: " + format + "}", Stdout: s, Received: s.lines,
					Outage: func() func() { s.setBroken(true); return func() { s.setBroken(false) } },
				}
			})
		})
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	const summary = "größe \x1b[2J\n\u009b\u202e\U000e0001"
	e := event.New("id", event.JobFailed, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), event.Data{Summary: summary})
	body, err := json.Marshal(e)
	testkit.Must(t, err)
	printed := func(format string) string {
		s := &screen{}
		sink, err := console.New(s, format)
		testkit.Must(t, err)
		testkit.Must(t, sink.Send(t.Context(), sinks.Delivery{Event: e, Body: body}))
		return s.text
	}

	if got, want := printed("text"), `2026-01-02T03:04:05Z  job.failed     größe \x1b[2J\n\u009b\u202e\U000e0001`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var read event.Event
	line := printed("json")
	testkit.Must(t, json.Unmarshal([]byte(line), &read))
	if strings.ContainsAny(line, "\x1b\u009b\u202e\U000e0001") || read.Data.Summary != summary {
		t.Errorf("the JSON line %q reads as %q", line, read.Data.Summary)
	}
}

func TestBadSettings(t *testing.T) {
	testkit.WantRefused(t, console.Kind(), map[string]string{"{format: yaml}": "use text or json"})
}
