package msteams_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/sinksim"
)

func TestCardsAndDigestsLinkToThePage(t *testing.T) {
	t.Parallel()
	simulate(t, sinksim.Sink{}, func(w *world) {
		w.WantLinksToThePage(func() string { return fmt.Sprint(w.posts()) })
	})
}

func TestADigestWithoutRoomForLinksStillLeadsToTheOverview(t *testing.T) {
	t.Parallel()
	base := "https://jobs.example.com/" + strings.Repeat("x", 2000)
	simulate(t, sinksim.Sink{ExternalURL: base}, func(w *world) {
		w.WantAllNamed(sinksim.Storm{Causes: 3, Trickle: 20 * time.Second}, w.posts)
		digest := w.NamedIn(w.posts(), sinksim.StormJob(100)).Text
		if strings.Contains(digest, "/runs/") || !strings.Contains(digest, "[Overview]("+base+"/)") {
			w.Errorf("the digest is %.500s", digest)
		}
	})
}
