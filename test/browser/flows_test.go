package browser_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const seriesNames = "#series tbody .name"

func TestFromTheOverviewToTheCommand(t *testing.T) {
	onSamples(t, func(_ *server, b *tab) {
		b.open("/")
		b.expectExactly("h1", "4 of 15 series need attention")
		const invoices = `#troubles article:has([href*="invoices"])`
		b.expect(invoices, "billing/invoices", "ran out of memory", "2 in a row", "since ", "Raise the memory limit", "kubectl -n billing logs")
		b.expectExactly("#sign-out")

		b.follow(invoices + " p a")
		b.expect("#summary", "ran out of memory")
		b.expect("#alert", "Failing", "2 in a row")
		b.expect("#log", "the heap is at 498 MiB")
		b.expectExactly("#events b", "Started", "Failed")
		b.expect("#deliveries", "pager", "After 3 attempts", "Dead letter", "no such mailbox", "to #billing")
		b.expect("#commands", "all dead letters of the sink mail again, also those of other runs and namespaces", "jobherald redeliver --sink mail -n jobherald")

		_, err := chromedp.CallBrowser(b.ctx, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: "clipboard-read"}, Setting: browser.PermissionSettingGranted,
			BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID,
		})
		must(b.T, err)
		b.click("#alert summary")
		b.expect("#alert details", "does not reach", "cluster samples", "jobherald alert ack billing/invoices --kind CronJob -n jobherald")
		b.click("#alert dd:nth-of-type(2) button")
		b.until(`navigator.clipboard.readText().then(text => window.copied = text), window.copied ?? ""`, "the command to be copied", func(text string) bool {
			return text == "jobherald silence add billing/invoices --for 2h -n jobherald"
		})

		b.follow("#to-series")
		b.expectAddress("/series/billing/invoices?cluster=samples&kind=CronJob")
		b.expect("#causes", "OOMKilled", "2 runs")
		b.expect("#durations .legend", "Succeeded", "Failed", "Usual")
		b.follow(".marks a.red use")
		b.expect("#deliveries", "Held back", "afterFailures is 2")
	})
}

func TestFiltersAreKeptInTheURL(t *testing.T) {
	onSamples(t, func(_ *server, b *tab) {
		b.open("/")
		// KeyEvent would send the character apart from the key, where the page cannot hold it back.
		call(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
		b.do(chromedp.KeyEvent("IN"))
		b.expectAddress("/?q=IN")
		b.do(chromedp.KeyEvent("V"))
		b.expectExactly(seriesNames, "billing/invoices", "shop/sync-inventory")
		b.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent("s"))
		b.expectAddress("/?q=INV&namespace=shop")
		b.expectExactly(seriesNames, "shop/sync-inventory")

		b.navigateBy(chromedp.Reload())
		b.expectExactly(seriesNames, "shop/sync-inventory")
		if got := evaluate[string](b, `String(new URLSearchParams(new FormData(filters)))`); got != "q=INV&namespace=shop&state=" {
			b.Errorf("after a reload the form has %s", got)
		}
		b.follow("#state-stuck")
		b.expect("#empty", "No series matches")
		b.follow("#empty a")
		b.follow("#state-stuck")
		b.expectExactly(seriesNames, "data/warehouse-load")
	})
}

func TestASeriesHasPagesAndPeriods(t *testing.T) {
	onSamples(t, func(_ *server, b *tab) {
		b.open("/series/data/warehouse-load")
		b.expect("#trouble", "cannot pull its image", "kubectl -n data describe pod/")
		b.expectExactly("#causes a", "Error, exit code 1", "OOMKilled, exit code 137", "Evicted")
		b.expect("#missed", "did not start")
		latest := b.text("#runs tbody th")
		b.follow("#next")
		earlier := strings.Fields(b.text("#runs tbody th"))
		if len(earlier) != 20 || strings.Contains(latest, earlier[0]) {
			b.Errorf("after\n%s\ncome %v", latest, earlier)
		}
		b.follow(`.choice a[href$="24h"]`)
		b.expectAddress("/series/data/warehouse-load?period=24h")
		b.expectExactly("#causes a", "Error, exit code 1")
		b.expect("#missed", "No run was missed")
	})
}

func TestTheTimelineZoomsInAndLeadsToARun(t *testing.T) {
	onSamples(t, func(_ *server, b *tab) {
		b.open("/")
		b.do(chromedp.KeyEvent(strings.Repeat(kb.Tab, 4))) // past the link that skips, the logo and the overview
		b.navigateBy(chromedp.KeyEvent(kb.Enter))
		b.expectAddress("/timeline")
		b.follow("#move-Earlier") // a whole day, whatever the hour
		b.follow(`.lanes a[href*="T02%3A30"] text`)
		b.expect("#heading", "01:30", "02:30")
		b.expect(".lanes", "billing/invoices", "billing/ledger-close", "data/train-recommender", "platform/prune-images")
		if lanes := b.text(".lanes"); strings.Contains(lanes, "renew-certificates") {
			b.Errorf("a run of 03:15 is among\n%s", lanes)
		}
		b.follow(`.lane:has(a[href*="ledger-close"]) .bars a rect`)
		b.expect("#result", `"balanced": true`)
	})
}

func TestTimesAreInTheReadersZone(t *testing.T) {
	onSamples(t, func(_ *server, b *tab) {
		call(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Kathmandu"})
		b.open("/series/billing/invoices")
		b.expect("#runs", "07:45") // 02:00 UTC
		b.expect("footer", "Asia/Kat")
		machine := evaluate[string](b, `document.querySelector("#runs time").dateTime`)
		at, err := time.Parse(time.RFC3339, machine)
		if err != nil || at.Hour() != 2 {
			b.Errorf("the run began at %s: %v", machine, err)
		}
		b.open("/series/data/warehouse-load")
		b.until(shown("#missed p"), "local times", regexp.MustCompile(`^(.* its run of [\w ]+ \d\d:45\n?){2}$`).MatchString)

		b.open("/timeline?period=1h&until=2030-01-31T07:45:00+05:30")
		b.expect("#heading", "31 Jan 2030 07:00 to 31 Jan 2030 08:00")
	})
}

func TestBackUndoesEachChoice(t *testing.T) {
	onSamples(t, func(_ *server, b *tab) {
		const choices = `String(new URLSearchParams(new FormData(filters)))`
		b.open("/")
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "i"))
		b.expectAddress("/?q=i")
		b.do(chromedp.KeyEvent("n"))
		b.expectAddress("/?q=in")
		b.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent("s"))
		b.expectExactly(seriesNames, "shop/sync-inventory")
		b.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent("t"))
		b.expect("#empty", "No series matches")
		for _, step := range []struct{ move, form, headline string }{
			{"back", "q=in&namespace=shop&state=", "No trouble in 1 matching series"},
			{"back", "q=in&namespace=&state=", "1 of 6 matching series needs attention"},
			{"back", "q=&namespace=&state=", "4 of 15 series need attention"},
			{"forward", "q=in&namespace=&state=", "1 of 6 matching series needs attention"},
		} {
			evaluate[bool](b, "history.%s(), true", step.move)
			b.expectExactly("h1", step.headline)
			b.until(choices, step.form, func(got string) bool { return got == step.form })
		}
	})
}

func TestTheNamespaceLastsFromScreenToScreen(t *testing.T) {
	onSamples(t, func(_ *server, b *tab) {
		const overview, timeline = ".bar nav a:first-child", ".bar nav a:last-child"
		b.open("/?namespace=billing")
		b.follow(timeline)
		b.expectAddress("/timeline?namespace=billing")
		b.follow(".lane .name")
		b.follow("#runs tbody a")
		b.follow("#to-series")
		b.follow(overview)
		b.expectAddress("/?namespace=billing")

		b.open("/") // a series does not choose its namespace for the reader
		b.follow("#troubles .name")
		b.follow(overview)
		b.expectAddress("/")
	})
}
