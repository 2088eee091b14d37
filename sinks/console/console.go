// Package console prints events on standard output, as text for a person or as JSON lines.
package console

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/jobherald/jobherald/sinks"
)

// Kind is the sink that a config file names with the key "console".
func Kind() sinks.Kind {
	return sinks.Kind{Name: "console", New: newSink}
}

type settings struct {
	Format string `yaml:"format"`
}

func newSink(setup sinks.Setup) sinks.Sink {
	cfg := &settings{Format: "text"}
	setup.Block.Decode(cfg)
	s, err := New(setup.Stdout, cfg.Format)
	if err != nil {
		setup.Block.Errorf("format", "%v", err)
	}
	return s
}

// New returns a sink that writes a line for each event to out. The formats are "text" and "json".
func New(out io.Writer, format string) (sinks.Sink, error) {
	switch format {
	case "text":
		return &sink{out: out, line: textLine}, nil
	case "json":
		return &sink{out: out, line: jsonLine}, nil
	}
	return nil, fmt.Errorf("unknown format %q; use text or json", format)
}

type sink struct {
	line func(sinks.Delivery) string

	mu  sync.Mutex
	out io.Writer
}

func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	// A write to a full pipe cannot be interrupted, and must not keep a leader from stepping down.
	written := make(chan error, 1)
	go func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, err := io.WriteString(s.out, s.line(delivery)+"\n")
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func textLine(delivery sinks.Delivery) string {
	e := delivery.Event
	line := fmt.Sprintf("%s  %-13s  %s", e.Time.Format(time.RFC3339), e.Type.Short(), e.Data.Summary)
	return escapeUnprintable(line, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// jsonLine escapes what encoding/json lets through, such as C1 controls. The JSON's value stays the same.
func jsonLine(delivery sinks.Delivery) string {
	return escapeUnprintable(string(delivery.Body), func(r rune) string {
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return escaped.String()
	})
}

// escapeUnprintable keeps a Job's text from moving the cursor or forging a line.
func escapeUnprintable(text string, escape func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(escape(r))
		}
	}
	return safe.String()
}
