package pace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
	"github.com/jobherald/jobherald/watcher/event"
)

// postsFor takes Jobs' names, of which those with a star were found open. Each post is a Job's name, or a digest's title and names.
func postsFor(t *testing.T, jobs string) (posts []string) {
	t.Helper()
	pacer := pace.Pacer{
		Limit: pace.Limit{Requests: 60, Per: time.Minute}, Readers: pace.Readers{Burst: 5, Interval: 5 * time.Second},
		Fits: func(d message.Digest) bool { return len(d.Groups[0].Entries) <= 4 },
	}
	batch := extension.Batch{Memory: extension.NewMemory(func() {})}
	for word := range strings.FieldsSeq(jobs) {
		name, isFound := strings.CutSuffix(word, "*")
		e := event.New(word, event.JobFailed, time.Now(), event.Data{Cluster: "prod", Job: &event.Job{Namespace: "ns", Name: name}})
		n := alert.Notification{Action: alert.Open, ID: word, Key: name, Found: isFound}
		batch.Envelopes = append(batch.Envelopes, extension.Envelope{Delivery: sinks.Delivery{Event: e}, Alert: n})
	}
	for range len(batch.Envelopes) {
		results := pacer.SendBatch(batch, func(post pace.Post) (bool, error) {
			var words []string
			if post.Digest != nil {
				words = append(words, post.Digest.Title+":")
			}
			for _, m := range post.Messages {
				words = append(words, m.Alert.ID)
			}
			posts = append(posts, strings.Join(words, " "))
			return true, nil
		})
		var left []extension.Envelope
		for i, result := range results {
			if result != nil {
				left = append(left, batch.Envelopes[i])
			}
		}
		batch.Envelopes = left
		time.Sleep(time.Second)
	}
	return posts
}

func TestAlertsThatWereFoundOpenShareADigestOfTheirOwn(t *testing.T) {
	found := func(count int, names string) string {
		return fmt.Sprintf("🔔 %d alerts were already open in cluster prod: %s", count, names)
	}
	for jobs, want := range map[string][]string{
		"a b":               {"a", "b"},
		"a*":                {"a*"},
		"a* b*":             {found(2, "a* b*")},
		"a* new b* c*":      {found(3, "a* b* c*"), "new"},
		"new a* b*":         {"new", found(2, "a* b*")},
		"a* b* c* d* e* f*": {found(4, "a* b* c* d*"), found(2, "e* f*")},
		"a* b* c c*":        {found(2, "a* b*"), "c", "c*"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := postsFor(t, jobs); !slices.Equal(got, want) {
				t.Errorf("%s: got %q, want %q", jobs, got, want)
			}
		})
	}
}
