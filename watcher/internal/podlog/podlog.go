// Package podlog reads a container's log within bounds.
package podlog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

const (
	maxTailBytes     = 4 << 10
	maxTailLineBytes = 1 << 10
	// A line is read further than it is kept, so that a credential is masked whole before the cut.
	maxReadLineBytes = 8 << 10
	maxFetchBytes    = 8 << 20
)

// Opener requests a Pod's log.
type Opener func(ctx context.Context, namespace, pod string, opts *corev1.PodLogOptions) (io.ReadCloser, error)

// Source is one run of one container.
type Source struct {
	Open                      Opener
	Namespace, Pod, Container string
	Previous                  bool
}

// Line is one line that the container printed, as it printed it.
type Line struct {
	At   time.Time
	Text string
	// Cut means that the line went on.
	Cut bool
}

// Tail returns the last lines, fit to send.
func (s Source) Tail(ctx context.Context, lines int) (string, error) {
	var read []string
	for line, err := range s.Last(ctx, int64(lines), maxReadLineBytes) {
		if err != nil {
			return "", err
		}
		read = append(read[max(len(read)-lines+1, 0):], line.Text)
	}
	var kept []string
	for line := range strings.SplitSeq(scrub.Output(strings.Join(read, "\n")), "\n") {
		kept = append(kept, clip.Bytes.Head(line, maxTailLineBytes))
	}
	return clip.Bytes.Tail(strings.Join(kept[max(len(kept)-lines, 0):], "\n"), maxTailBytes), nil
}

// Last yields the last count lines, as they were printed.
func (s Source) Last(ctx context.Context, count int64, maxLineBytes int) iter.Seq2[Line, error] {
	return s.lines(ctx, corev1.PodLogOptions{TailLines: &count, LimitBytes: new(int64(maxFetchBytes))}, maxLineBytes)
}

// Follow yields the lines after since until the container ends. Without since, it starts backlog lines
// from the end, or at the first if that is 0.
func (s Source) Follow(ctx context.Context, since time.Time, backlog int64, maxLineBytes int) iter.Seq2[Line, error] {
	opts := corev1.PodLogOptions{Follow: true}
	if !since.IsZero() {
		opts.SinceTime = &metav1.Time{Time: since}
	} else if backlog > 0 {
		opts.TailLines = &backlog
	}
	return func(yield func(Line, error) bool) {
		for line, err := range s.lines(ctx, opts, maxLineBytes) {
			wasSeen := err == nil && !line.At.After(since) // the server rounds since to a second
			if !wasSeen && !yield(line, err) {
				return
			}
		}
	}
}

// ErrNoLog means that the kubelet answered with text of its own, as it does with status 200 once the container is gone.
var ErrNoLog = errors.New("the node no longer has the log")

// ErrBroken is wrapped by the error of a stream that was answered and then broke.
var ErrBroken = errors.New("the log's stream broke")

func (s Source) lines(ctx context.Context, opts corev1.PodLogOptions, maxLineBytes int) iter.Seq2[Line, error] {
	// The timestamps tell the container's lines from the kubelet's.
	opts.Container, opts.Previous, opts.Timestamps = s.Container, s.Previous, true
	return func(yield func(Line, error) bool) {
		body, err := s.Open(ctx, s.Namespace, s.Pod, &opts)
		if err != nil {
			yield(Line{}, err)
			return
		}
		defer body.Close()
		reader := bufio.NewReaderSize(body, len(time.RFC3339Nano)+1+maxLineBytes)
		for {
			line, err := readLine(reader)
			if errors.Is(err, io.EOF) || !yield(line, err) || err != nil {
				return
			}
		}
	}
}

// readLine yields no part of a line that a break cut short, so that the next stream can bring it whole.
func readLine(reader *bufio.Reader) (Line, error) {
	start, err := reader.ReadSlice('\n')
	raw, isCut := string(start), errors.Is(err, bufio.ErrBufferFull)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = reader.ReadSlice('\n')
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return Line{}, fmt.Errorf("%w: %w", ErrBroken, err)
	}
	if raw == "" {
		return Line{}, io.EOF
	}
	stamp, text, _ := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(raw, "\n"), "\r"), " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return Line{}, ErrNoLog
	}
	return Line{At: at, Text: text, Cut: isCut}, nil
}
