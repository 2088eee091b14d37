package browser_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/jobherald/jobherald/test/internal/await"
)

// patience only ends a test that has failed.
const patience = 2 * time.Minute

// tab fails its test if the page's script throws, or the browser refuses anything for the Content-Security-Policy.
type tab struct {
	*testing.T
	ctx  context.Context
	base string
}

func (s *server) newTab() *tab {
	s.Helper()
	browser, err := startBrowser()
	must(s.T, err)
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			isScriptError := message.Type == "error" && !strings.HasPrefix(message.Text, "Failed to load resource")
			if message.Type == chromedp.ConsoleException || isScriptError {
				s.Errorf("the browser says: %s", message.Text)
			}
		}
	})
	ctx, cancel := context.WithTimeout(ctx, patience)
	s.Cleanup(func() {
		cancel()
		closeTab()
		listening.Wait()
	})
	b := &tab{s.T, ctx, s.url}
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}) // or only one tab would be in view
	call(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "UTC"})
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) R {
	b.Helper()
	result, err := chromedp.Call(b.ctx, command, params)
	must(b.T, err)
	return result
}

func evaluate[T any](b *tab, format string, args ...any) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	must(b.T, err)
	return value
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	must(b.T, chromedp.Do(b.ctx, steps...))
}

func (b *tab) open(path string) {
	b.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

func (b *tab) click(selector string) {
	b.Helper()
	b.until(`document.getAnimations().length + ""`, "the buttons that have moved to take clicks again", func(count string) bool { return count == "0" })
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// follow clicks, and waits for the page that this leads to.
func (b *tab) follow(selector string) {
	b.Helper()
	b.navigateBy(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) navigateBy(step chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, step)
	must(b.T, err)
}

// shown is an expression for the text of the elements that a reader can see, a line each.
func shown(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent).join("\n")`, selector)
}

func (b *tab) text(selector string) string {
	b.Helper()
	return evaluate[string](b, "%s", shown(selector))
}

func (b *tab) until(expression, what string, holds func(string) bool) {
	b.Helper()
	var latest string
	err := await.Until(b.ctx, what, func() error {
		value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](expression))
		if err != nil { // between two pages
			return err
		}
		latest = value
		return await.That(holds(value), "not yet")
	})
	if err != nil {
		b.Fatalf("%v; %s is %q", err, expression, latest)
	}
}

// expect waits until the elements' text has all the parts.
func (b *tab) expect(selector string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		b.until(shown(selector), part, func(text string) bool { return strings.Contains(text, part) })
	}
}

// expectExactly waits until the elements' texts are these and no others.
func (b *tab) expectExactly(selector string, lines ...string) {
	b.Helper()
	want := strings.Join(lines, "\n")
	b.until(shown(selector), fmt.Sprintf("%q", want), func(text string) bool { return text == want })
}

// expectNo is for a screen that has been waited for.
func (b *tab) expectNo(selector string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if text := b.text(selector); text == "" || strings.Contains(text, part) {
			b.Errorf("%s is empty, or has %q: %s", selector, part, text)
		}
	}
}

func (b *tab) expectAddress(path string) {
	b.Helper()
	b.until("location.href", path, func(address string) bool { return address == b.base+path })
}

func (b *tab) isGrey() bool {
	b.Helper()
	return evaluate[bool](b, `getComputedStyle(document.querySelector("main")).filter.includes("grayscale")`)
}
