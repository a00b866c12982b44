package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"tsugi/internal/script"
)

// A browser is a tab of the installed Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH")
	}
	must(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // it will not start as root otherwise
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1180, 760))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// text waits for an element, and returns what it shows.
func (b browser) text(selector string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Text(chromedp.CSS(selector)))
	for err != nil && strings.Contains(err.Error(), "No node with given id") { // the page was replaced under the query
		text, err = chromedp.Run(b.ctx, chromedp.Text(chromedp.CSS(selector)))
	}
	must(b.t, err)
	return text
}

func (b browser) value(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	must(b.t, err)
	return value
}

func (b browser) await(condition string) {
	b.t.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Poll[bool](condition, chromedp.WithPollingMutation(), chromedp.WithPollingTimeout(patience)))
	must(b.t, err)
}

// photograph checks that the page follows the colour scheme. `go test -artifacts` keeps the pictures.
func (b browser) photograph(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(b.t, err)
		backgrounds[b.value("getComputedStyle(document.body).backgroundColor")] = true
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+"-"+scheme+".png"), picture, 0o600))
	}
	equal(b.t, "the number of backgrounds", len(backgrounds), 2)
}

func TestDashboardInChromium(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title='run'"><b>bold</b></pre><script>document.title='run'</script>`
	written := script.Say("<tool_call>\n" + `{"name": "write_note", "arguments": {"path": "index.html", "text": ` +
		quote(markup) + "}}\n</tool_call>")
	written.Usage = script.Usage{Input: 12000, CacheRead: 9000, Output: 60}
	gate := make(chan struct{})
	first := scripted(t, "chat", usePing, written, script.Fail(404, "no such model "+markup), script.Reply{Text: "Done.", Gate: gate})
	second := scripted(t, "anthropic", script.Use("charge", `{"amount":"5"}`)).withModel("price: {input: 3, output: 15}")
	s := serve(t, chain(first, second)+effectRules+callers+"policies: {default: {budget: {day: 20}}}\n")

	b := openBrowser(t)
	b.do(chromedp.Navigate(strings.Replace(s.url, "//", "//anyone:ada-key@", 1)))
	holds(t, "the empty page", b.text("#empty"), "tsugi claude", s.url)
	b.photograph("empty")

	c := shopping("anthropic").with("X-Tsugi-Run", "<i>shop</i>").with(bearer("ada-key")...)
	for range 3 {
		c.keep(c.next(t, s), "done")
	}
	ended := make(chan reply)
	go func() { ended <- c.send(t.Context(), s.url) }()
	b.await(`["b1 chat · 1 in flight", "m2 answered after m1"].every(text => document.body.innerText.includes(text))`)
	equal(t, "the live request, with no reload", b.text("#live a"), "<i>shop</i>")
	holds(t, "the budgets", b.text("#budgets"), "default today", "of $20.00")
	holds(t, "the backends", b.text("#backends"), "m1", "refused its last call", markup, "1 good of its last 1")
	lacks(t, "another caller's page", s.fetch(t, "/", "", bearer("bob-key")...).ok(t).raw, "shop")
	b.photograph("overview")
	close(gate)
	receive(t, ended).is(t, "Done.")

	b.await(`!document.body.innerText.includes("refused its last call")`)
	b.do(chromedp.Reload(), chromedp.Click(chromedp.CSS("#mends .repaired + a")))
	equal(t, "the text that was repaired", b.text(":target .source pre"), written.Text)
	holds(t, "the call beside it", b.text(":target .calls pre"), "write_note", `"path": "index.html"`, quote(markup))
	holds(t, "the rescue", b.text(".timeline > .rescued"), "m2", "m1", markup, "effect: charge")
	holds(t, "the effects", b.text("#effects"), "charge", "succeeded")
	equal(t, "the elements made of replies", b.value(`document.querySelectorAll("main :is(img, script, i)").length`), "0")
	equal(t, "the title", b.value("document.title"), "Run <i>shop</i> · tsugi")
	equal(t, "what came from elsewhere", b.value(`performance.getEntriesByType("resource")
		.filter(entry => new URL(entry.name).origin != location.origin).length`), "0")
	b.photograph("run")

	b.do(chromedp.Navigate(s.url))
	for presses := 0; b.value(`document.activeElement.closest("#runs") != null`) != "true"; presses++ {
		if b.do(chromedp.KeyEvent(kb.Tab)); presses > 30 {
			t.Fatal("Tab never reaches the run")
		}
	}
	b.do(chromedp.KeyEvent(kb.Enter))
	holds(t, "the page that Enter opens", b.text("#timeline"), "requests 1 to 4 of 4")
}

func TestPagesNeedAKey(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", usePing))+callers)
	for _, path := range []string{"/", "/dashboard/run?id=a", "/dashboard/assets/style.css", "/metrics"} {
		holds(t, "the challenge", s.fetch(t, path, "").fails(t, 401).header.Get("WWW-Authenticate"), "Basic")
	}
}
