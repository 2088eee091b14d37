package podlog_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/watcher/internal/podlog"
)

const stamp = "2026-01-01T00:00:00.000000001Z "

func answering(body io.Reader) podlog.Source {
	return podlog.Source{Open: func(context.Context, string, string, *corev1.PodLogOptions) (io.ReadCloser, error) {
		return io.NopCloser(body), nil
	}}
}

func TestATailIsBoundedAndKeepsTheEnd(t *testing.T) {
	long := stamp + strings.Repeat("漢", 40_000) + "\n"
	got, err := answering(strings.NewReader(strings.Repeat(long, 9)+stamp+"the last word")).Tail(t.Context(), 10)
	if err != nil || len(got) > 4096 || !strings.HasSuffix(got, "漢…\nthe last word") || strings.Contains(got, "\ufffd") {
		t.Errorf("got %d bytes that end in %q (%v)", len(got), got[max(len(got)-40, 0):], err)
	}
}

func TestAFailedFetchIsNeverOutput(t *testing.T) {
	for name, body := range map[string]io.Reader{
		"the kubelet's own text": strings.NewReader("unable to retrieve container logs for containerd://abc"),
		"the same after a line":  strings.NewReader(stamp + "a line\nfailed to read log file"),
		"a broken connection":    io.MultiReader(strings.NewReader(stamp+"an early line\n"), iotest.ErrReader(errors.New("reset"))),
	} {
		if got, err := answering(body).Tail(t.Context(), 5); got != "" || err == nil {
			t.Errorf("%s gave %q and %v", name, got, err)
		}
	}
}

func TestFollowingSkipsWhatWasReadAndMarksALongLine(t *testing.T) {
	body := stamp + "old\n2026-01-01T00:00:00.5Z " + strings.Repeat("x", 500) + "\n2026-01-01T00:00:01Z new\n"
	var got []podlog.Line
	for line, err := range answering(strings.NewReader(body)).Follow(t.Context(), time.Date(2026, 1, 1, 0, 0, 0, 1, time.UTC), 0, 100) {
		got = append(got, line)
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(got) != 2 || !got[0].Cut || len(got[0].Text) > 120 || got[1].Cut || got[1].Text != "new" {
		t.Errorf("got %+v", got)
	}
}

func TestAStreamThatBreaksAnywhereYieldsOnlyWholeLines(t *testing.T) {
	const first, second = stamp + "first\r\n", stamp + "a second line, which is too long to be kept whole\n"
	reset := errors.New("reset")
	for length := range len(second) {
		var got []string
		var last error
		for line, err := range answering(io.MultiReader(strings.NewReader(first+second[:length]), iotest.ErrReader(reset))).Follow(t.Context(), time.Time{}, 0, 20) {
			last = err
			if err == nil {
				got = append(got, line.Text)
			}
		}
		if !slices.Equal(got, []string{"first"}) || !errors.Is(last, reset) || !errors.Is(last, podlog.ErrBroken) {
			t.Errorf("a break after %q gave %q and %v", second[:length], got, last)
		}
	}
}
