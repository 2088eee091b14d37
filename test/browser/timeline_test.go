package browser_test

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jobherald/jobherald/watcher/event"
)

// clickable is an expression for how many bars of a series' lane a click on their middle would reach.
const clickable = `[...document.querySelectorAll('.lane:has(.name[href*="%s"]) .bars > a:has(> rect)')].filter(bar => {
	bar.scrollIntoView({block: "center"});
	const box = bar.getBoundingClientRect();
	return box.width >= 3 && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2).closest("a") === bar;
}).length`

func TestEachRunOnTheTimelineCanBeSeenClickedAndReachedByKeyboard(t *testing.T) {
	s := newScene()
	for range 3 {
		s.add(event.JobSucceeded, run{series: "a/overlapping", ago: 10 * time.Minute, took: 30 * time.Minute})
	}
	for range 70 {
		s.add(event.JobSucceeded, run{series: "a/swarm", ago: 20 * time.Minute, took: time.Second})
	}
	for minute := range time.Duration(50) {
		s.add(event.JobSucceeded, run{series: "a/frequent", ago: minute * time.Minute, took: 2 * time.Second})
	}
	s.show(t, func(_ *server, b *tab) {
		b.open("/timeline?period=1h")
		b.expect("#heading", "Records begin")
		for series, want := range map[string]int{"overlapping": 3, "frequent": 50} {
			if got := evaluate[int](b, clickable, series); got != want {
				b.Errorf("%d runs of %s can be clicked, want %d", got, series, want)
			}
		}
		b.do(chromedp.Focus(chromedp.CSS(".lane .name")), chromedp.KeyEvent(kb.Tab+kb.Tab+kb.ArrowRight+kb.Tab))
		b.navigateBy(chromedp.KeyEvent(kb.Enter))
		b.expectExactly("h1", "overlapping-2")

		b.open("/timeline?period=1h")
		b.do(chromedp.Focus(chromedp.CSS(".lane .name")), chromedp.KeyEvent(kb.ArrowDown+kb.ArrowDown+kb.Tab))
		b.navigateBy(chromedp.KeyEvent(kb.Enter))
		b.expectExactly("#timeline h2", "70 runs of a/swarm")
		first := b.text(".lane .name")
		b.follow("#next")
		if names := strings.Fields(first + "\n" + b.text(".lane .name")); len(names) != 70 || names[69] != "swarm-3" {
			b.Errorf("the pages have %q", names)
		}
		b.follow(".lane:last-child .bars rect")
		b.expectExactly("h1", "swarm-3")
	})
}

func TestNeitherALongNamespaceNorANoticeHidesTheTimeline(t *testing.T) {
	s, namespace := newScene(), strings.Repeat("wide-", 12)+"one"
	for i := range 26 {
		s.add(event.JobSucceeded, run{series: namespace + "/" + string(rune('a'+i)), ago: time.Minute})
	}
	s.show(t, func(s *server, b *tab) {
		s.report(time.Now().Add(-10 * time.Minute))
		b.open("/timeline?namespace=" + namespace)
		b.check("long-namespace")
		for _, width := range []int64{360, 768, 1280} {
			b.do(chromedp.EmulateViewport(width, 500))
			b.until(`scrollTo(0, 600), String([...document.querySelectorAll(".times text")].filter(label => label.checkVisibility() && label.getBoundingClientRect().width).every(label => {
				const box = label.getBoundingClientRect();
				return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === label;
			}))`, "the axis to be in sight", func(isInSight string) bool { return isInSight == "true" })
		}
	})
}
