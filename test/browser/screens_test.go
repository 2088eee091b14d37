package browser_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/jobherald/jobherald/watcher/event"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of every screen: wide and narrow, light and dark")

func TestEveryScreenFitsItsWindowAndHasBothThemes(t *testing.T) { onBoth(t, checkEveryScreen) }

func checkEveryScreen(t *testing.T, kind database) {
	b := serveFrom(t, kind.withSamples(t), `tokens: [{name: on-call, token: on-call-0123456789, namespaces: ["*"]}]`, "").newTab()
	b.open("/")
	b.check("sign-in")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), "on-call-0123456789"))
	b.follow(".sign-in button")
	b.check("overview")
	b.follow(`#troubles article:has([href*="invoices"]) p a`)
	b.check("run")
	for name, path := range map[string]string{
		"series": "/series/data/warehouse-load", "timeline": "/timeline", "waiting": "/runs/none",
		"each-run": "/timeline?namespace=data&series=clickstream-rollup&period=6h",
	} {
		b.open(path)
		b.check(name)
	}
	b.open("/series/data/reindex-search")
	b.follow("#runs tbody a")
	b.expect("#progress", "84,000 of 140,000")
	b.check("running")
}

func TestEveryScreenThatIsEmptyOrNotCurrentFitsToo(t *testing.T) {
	t.Parallel()
	s := serve(t, anonymous, "")
	b := s.newTab()
	b.open("/?q=nothing")
	b.check("empty")
	s.report(time.Now().Add(-10 * time.Minute))
	b.open("/")
	b.check("no-data")
	s.process.Kill()
	b.expect(".banner", "The connection is lost")
	b.check("offline")
}

func TestAWallDisplayShowsEveryCardOfTrouble(t *testing.T) {
	t.Parallel()
	s := serve(t, anonymous, "")
	cause := &event.Cause{Reason: "Error", Hint: "Mend it."}
	s.write(eventOf(event.JobFailed, "import", "it broke", cause), eventOf(event.JobFailed, "export", "it broke", cause))
	b := s.newTab()
	b.do(chromedp.EmulateViewport(1920, 1080))
	b.open("/")
	if top := evaluate[int](b, `Math.round(document.querySelector("#series").getBoundingClientRect().top)`); top > 1080 {
		t.Errorf("the table begins at %d, out of sight", top)
	}
}

// brokenWords is an expression for the words that begin on one line and end on the next.
const brokenWords = `(() => {
	const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
	while (texts.nextNode()) {
		for (const word of texts.currentNode.data.matchAll(/\w+/g)) {
			range.setStart(texts.currentNode, word.index);
			range.setEnd(texts.currentNode, word.index + word[0].length);
			if (new Set([...range.getClientRects()].map(part => part.top)).size > 1) broken.push(word[0]);
		}
	}
	return broken;
})()`

// smallTargets is an expression for what a finger would miss. It leaves out links within a sentence, and the marks of a plot, which each have a row too.
const smallTargets = `[...document.querySelectorAll("a, button, input, select, summary")]
	.filter(e => e.checkVisibility() && !e.closest("p, svg, .skip, .strip"))
	.filter(e => Math.min(e.offsetWidth, e.offsetHeight) < 44).map(e => e.innerText || e.outerHTML)`

func (b *tab) check(screen string) {
	b.Helper()
	for _, width := range []int64{360, 768, 961, 1920, 1280} { // 961 is the narrowest with tables
		b.do(chromedp.EmulateViewport(width, 800))
		backgrounds := map[string]bool{}
		for _, theme := range []string{"dark", "light"} {
			call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
			backgrounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
			if *screenshots != "" {
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				must(b.T, err)
				must(b.T, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", screen, width, theme)), picture, 0o600))
			}
		}
		if len(backgrounds) != 2 {
			b.Errorf("%s: both themes have the background %v", screen, backgrounds)
		}
		if needed := evaluate[int64](b, "document.documentElement.scrollWidth"); needed > width {
			b.Errorf("%s takes %d pixels of %d", screen, needed, width)
		}
		if small := evaluate[[]string](b, smallTargets); width == 360 && len(small) > 0 {
			b.Errorf("on a phone, %s has the small targets %q", screen, small)
		}
		if broken := evaluate[[]string](b, brokenWords); len(broken) > 0 {
			b.Errorf("%s breaks %v at %d pixels", screen, broken, width)
		}
	}
}
