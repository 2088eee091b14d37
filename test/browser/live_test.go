package browser_test

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/jobherald/jobherald/watcher/event"
)

func TestAnUpdateKeepsFocusAndScroll(t *testing.T) {
	t.Parallel()
	s := serve(t, anonymous, "")
	b := s.newTab()
	b.open("/")
	const link = `#series a[href*="sitemap"].name`
	b.do(chromedp.Focus(chromedp.CSS(link)))
	place := func() int {
		return evaluate[int](b, `Math.round(document.querySelector("#series tbody tr").getBoundingClientRect().top)`)
	}
	evaluate[bool](b, `scrollTo(0, document.querySelector("#series").offsetTop + 100), true`)
	before := place()

	s.write(eventOf(event.JobFailed, "import", "it broke", nil))
	b.expectExactly("h1", "5 of 16 series need attention")
	b.expect("#troubles", "shop/import", "it broke")
	if scrolled := evaluate[int](b, "Math.round(scrollY)"); scrolled == 0 || max(place()-before, before-place()) > 2 {
		t.Errorf("the table has moved from %d to %d, with the page scrolled by %d", before, place(), scrolled)
	}

	moved := eventOf(event.JobFailed, "sitemap", "its row moves up", nil)
	moved.Data.Series.Kind = event.SeriesCronJob
	s.write(moved)
	b.expect("#troubles", "its row moves up")
	b.expectExactly(link+":focus", "shop/sitemap")
	if title := evaluate[string](b, "document.title"); !strings.HasPrefix(title, "6 of 16") {
		t.Errorf("the title is %q", title)
	}
}

func TestARunThatIsNotStoredYetFillsIn(t *testing.T) {
	t.Parallel()
	s := serve(t, anonymous, "")
	b := s.newTab()
	b.open("/runs/import")
	b.expect("main", "Waiting for this run")
	s.write(eventOf(event.JobStarted, "import", "it started", nil))
	b.expectExactly("#heading .badge", "Running")
	s.write(eventOf(event.JobFailed, "import", "it broke", &event.Cause{Reason: "Error", Hint: "Mend it."}))
	b.expectExactly("#heading .badge", "Failed")
	b.expect("#summary", "it broke", "Mend it.")
}

func TestALostConnectionIsToldAndMended(t *testing.T) {
	t.Parallel()
	s := serve(t, anonymous, "")
	b := s.newTab()
	b.open("/")
	b.expect("#pulse", "Live")
	b.expectExactly(".banner")

	s.process.Kill()
	b.expect(".banner", "The connection is lost", "UTC")
	b.expectExactly("#pulse")
	if !b.isGrey() {
		t.Error("the page keeps its colours")
	}

	s.write(eventOf(event.JobFailed, "import", "it broke meanwhile", nil))
	s.start()
	b.expect("#troubles", "it broke meanwhile")
	b.expectExactly(".banner")
	b.expect("#pulse", "Live")
	if b.isGrey() {
		t.Error("the page stays grey")
	}
}

func TestDataThatHasStoppedComingIsTold(t *testing.T) {
	onSamples(t, func(s *server, b *tab) {
		b.open("/?namespace=shop")
		b.expectExactly("h1", "No trouble in 4 matching series")

		s.report(time.Now().Add(-10 * time.Minute))
		b.expect(".banner", "Data has stopped coming", "samples")
		b.expectExactly("h1", "The present state is not known")
		if !b.isGrey() {
			t.Error("the page keeps its colours")
		}

		b.open("/")
		b.expect("#troubles article:last-child", "This is the last known state. Cluster samples was last heard from 10m ago.")

		s.report(time.Now())
		b.expectExactly(".banner, .stale-note")
	})
}
