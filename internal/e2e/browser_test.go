package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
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

// refresh has the page's script fetch it now, as it does when a tab comes back, and waits for a condition.
func (b browser) refresh(until string) {
	b.t.Helper()
	b.value(`document.dispatchEvent(new Event("visibilitychange"))`)
	b.await(until)
}

func shows(selector, text string) string {
	return fmt.Sprintf(`document.querySelector(%q)?.textContent.includes(%q)`, selector, text)
}

// follow clicks on a link or a button, and returns the text of an element that only the next page has.
func (b browser) follow(selector, next string) string {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
	return b.text(next)
}

func (b browser) signIn(key string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("#key"), key+kb.Enter))
}

func (b browser) open(s *server, path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(s.url + path))
}

// cancelSignIn opens a page as a user who cancels the browser's own dialog.
func (b browser) cancelSignIn(s *server, path string) {
	b.t.Helper()
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	requests, challenges := chromedp.Events(ctx, fetch.RequestPaused), chromedp.Events(ctx, fetch.AuthRequired)
	go func() { // should either call fail, the page does not open
		for request := range requests {
			_, _ = chromedp.Call(ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID})
		}
	}()
	go func() {
		answer := &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseCancelAuth}
		for challenge := range challenges {
			_, _ = chromedp.Call(ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: challenge.RequestID, AuthChallengeResponse: answer})
		}
	}()
	_, err := chromedp.Call(ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	must(b.t, err)
	b.open(s, path)
	_, err = chromedp.Call(ctx, fetch.Disable, cdp.Empty{})
	must(b.t, err)
}

// TestDashboardInChromium has two replicas on PostgreSQL do a day's work, and reads it on the one that never called the failing model.
func TestDashboardInChromium(t *testing.T) {
	t.Parallel()
	_, storeConfig := startPostgres(t)
	d := newDay(t)
	one := serve(t, storeConfig+d.config)
	s, b := one.again(t), openBrowser(t)
	b.do(chromedp.Navigate(strings.Replace(s.url, "//", "//anyone:ops-key@", 1)))
	holds(t, "the empty page", b.text("#empty"), "tsugi claude", s.url)
	d.play(t, one, s)
	ended := make(chan reply)
	go func() { ended <- runAs("ada", "tidy-imports", "Wait.").send(t.Context(), one.url) }()
	b.await(shows("#live", "tidy-imports") + "&&" + shows("#runs", "add-checkout")) // with no reload, and from the other replica

	holds(t, "the headline", b.text("#headline"), "devstral is failing", "escalated to claude-sonnet")
	holds(t, "the models", b.text("#models"), "on all replicas", "it gave an empty reply", hostileMarkup)
	holds(t, "the trial", b.text(".trial"), "Trial of devstral", "too early", "Too early: ")
	b.photograph("overview")
	close(d.gate)
	receive(t, ended).is(t, "Done.")

	for _, step := range []func(browser, *server){readRuns, fitAPhone, keepTheReadersPlace, goByKeyboard, goWithoutTheScript} {
		step(b, s)
	}
}

func readRuns(b browser, s *server) {
	t := b.t
	b.open(s, "/dashboard/run?id=migrate-schema")
	holds(t, "the change of model", b.text("#changes"), "Request 9", "moved from qwen3-coder to claude-sonnet", "do not fit its window of 32768")
	b.open(s, "/dashboard/run?id=how-to")
	holds(t, "an example", b.text("#timeline"), "What looks like a call stayed text: the ")
	b.open(s, "/dashboard/run?id=pay-invoice")
	holds(t, "a withheld effect", b.text(".timeline > .withheld"), "withheld: charge, as it has already succeeded", "asked to go on")
	key := unquote(member([]byte(b.text("#effects code")), "key"))
	holds(t, "what the agent got", b.text(".calls pre"), `"key": "`+cmp.Or(key, "some key"))
	b.open(s, "/dashboard/run?id=add-checkout")
	holds(t, "the subagents", b.text("#subagents"), "find-usages", "write-tests")
	b.photograph("run")

	b.open(s, "/dashboard/run?id="+url.QueryEscape("<i>page</i>"))
	holds(t, "the call beside its text", b.text(".calls pre"), "write_note", `"path": "index.html"`, quote(hostileMarkup))
	equal(t, "the elements made of replies", b.value(`document.querySelectorAll("main :is(img, script, i)").length`), "0")
	equal(t, "the title", b.value("document.title"), "Run <i>page</i> · tsugi")
	equal(t, "what came from elsewhere", b.value(`performance.getEntriesByType("resource")
		.filter(entry => new URL(entry.name).origin != location.origin).length`), "0")

	shown := b.follow(".case", "#line")
	holds(t, "the case's page", b.text("main"), "Nothing has been sent", "index.html")
	file := s.fetch(t, b.value(`document.querySelector("#save[download]").getAttribute("href")`), "", bearer("bob-key")...).ok(t).raw
	equal(t, "the file beside what was shown", strings.TrimSpace(file), strings.TrimSpace(shown))
}

func fitAPhone(b browser, s *server) {
	b.do(chromedp.EmulateViewport(375, 667))
	defer b.do(chromedp.EmulateViewport(1180, 760))
	advance(b.t, runAs("bob", strings.Repeat("long", 40), "Write."), 1, s)
	for _, path := range []string{"/dashboard/problems", "/dashboard/runs", "/dashboard/run?id=pay-invoice", "/dashboard/run?id=add-checkout", "/"} {
		b.open(s, path)
		equal(b.t, "what overflows on "+path, b.value(`[...document.querySelectorAll("html, .card")]
			.filter(e => e.scrollWidth > e.clientWidth).map(e => e.id || e.tagName)`), "")
	}
	equal(b.t, "the models above the fold", b.value(`[...document.querySelectorAll(".models .tag")]
		.filter(e => e.getBoundingClientRect().bottom < innerHeight).length`), "3")
	b.photograph("phone")
}

func keepTheReadersPlace(b browser, s *server) {
	t := b.t
	const place = `[getSelection(), getSelection().rangeCount && Math.round(getSelection().getRangeAt(0).getBoundingClientRect().top / 4)]`
	selectIn := func(from, to string) string {
		b.value(fmt.Sprintf(`(() => {
			const [from, to] = [%q, %q].map(selector => document.querySelector(selector));
			from.scrollIntoView({block: "center"});
			getSelection().setBaseAndExtent(from.firstChild, 0, to.firstChild, to.firstChild.length);
		})()`, from, to))
		return b.value(place)
	}

	// A row that is selected stays, though others come above it, and its own figure changes.
	b.open(s, "/")
	selected := selectIn(`[data-key="ada/add-checkout"] [data-label=Requests]`, `[data-key="ada/add-checkout"] [data-label=Requests]`)
	long := advance(t, runAs("ada", "add-checkout", "Go on."), 1, s)
	runAs("bob", "newcomer", "Fail.").send(t.Context(), s.url)
	b.refresh(shows("#runs", "newcomer") + "&&" + shows("#status", "kept as it was"))
	equal(t, "the selection", b.value(place), selected)

	selected = selectIn("#runs tbody tr:nth-child(1) a", "#runs tbody tr:nth-child(3) a")
	advance(t, runAs("ada", "latecomer", "Write."), 1, s)
	before := b.text("#today")
	b.refresh(`document.querySelector("#today").innerText != ` + quote(before))
	equal(t, "a selection of several rows", b.value(place), selected)

	b.do(chromedp.Click(chromedp.CSS("#figures summary")), chromedp.SendKeys(chromedp.CSS("#search"), "FLAKY"))
	advance(t, runAs("ada", "last-comer", "Write."), 1, s)
	b.refresh(shows("#runs", "last-comer") + "&&" + shows("#runs", "latecomer"))
	equal(t, "what was opened, focused and typed", b.value(`[figures.open, document.activeElement.id, search.value]`), "true,search,FLAKY")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.text("#heading")
	equal(t, "what the search finds", b.value(`[...document.querySelectorAll("#runs tbody a")].map(a => a.textContent)`), "fix-flaky-test")

	// The run has 99 requests, and passes the end of its page.
	b.open(s, "/dashboard/run?id=add-checkout")
	b.do(chromedp.Click(chromedp.CSS(".timeline > li:nth-child(50) summary")))
	const reading = `[document.querySelector(".request[open]").closest("li").id, Math.round(document.activeElement.getBoundingClientRect().top / 4)]`
	before = b.value(reading)
	advance(t, long, 3, s)
	b.refresh(shows("#timeline", "requests 1 to 100 of 102") + "&&" + shows("#timeline", "Later requests"))
	equal(t, "the request that is being read", b.value(reading), before)
}

func goByKeyboard(b browser, s *server) {
	b.open(s, "/dashboard/runs?q=flaky")
	for presses := 0; b.value(`document.activeElement.closest("#runs") != null`) != "true"; presses++ {
		if b.do(chromedp.KeyEvent(kb.Tab)); presses > 30 {
			b.t.Fatal("Tab never reaches the run")
		}
	}
	b.do(chromedp.KeyEvent(kb.Enter))
	holds(b.t, "the page that Enter opens", b.text("#timeline"), "it kept calling echo", "escalated to claude-sonnet")
}

func goWithoutTheScript(b browser, s *server) {
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	must(b.t, err)
	b.open(s, "/dashboard")
	holds(b.t, "the overview", b.text("#models"), "devstral", "failing")
	holds(b.t, "the failure", b.follow(`#today .failed`, `#limits`)+b.text("#problems"), "rename-package", "refused the request (HTTP 400)")
	holds(b.t, "the page after signing out", b.follow("#sign-out", ".door"), "Sign in")
}

func TestSigningInAndGoingStaleInChromium(t *testing.T) {
	t.Parallel()
	config := chain(scripted(t, "chat", usePing))
	s, b := serve(t, config+callers), openBrowser(t)
	rewrite := func(text string) {
		must(t, os.WriteFile(filepath.Join(s.home, "tsugi.yaml"), []byte("listen: 127.0.0.1:0\n"+text), 0o600))
	}
	advance(t, runAs("bob", "bobs-run", "Go."), 1, s)

	b.cancelSignIn(s, "/dashboard/runs")
	holds(t, "the page after cancelling", b.text(".door"), "Sign in")
	equal(t, "its style", b.value(`getComputedStyle(document.querySelector(".card")).borderRadius`), "12px")
	b.do(chromedp.Navigate(strings.Replace(s.url, "//", "//anyone:ada-key@", 1)))
	equal(t, "the viewer", b.text("#viewer"), "ada")
	b.follow("#sign-out", ".door")
	for _, path := range []string{"/tsugi/v1/runs", "/dashboard/runs"} { // the browser still sends ada's password
		b.open(s, path)
		holds(t, "after signing out, "+path, b.text("body"), "Sign in")
	}
	b.signIn("wrong")
	holds(t, "a wrong key", b.text("#wrong"), "not in the config")
	b.signIn("bob-key")
	holds(t, "the page that was asked for", b.text("#runs"), "bobs-run")
	equal(t, "the viewer, and the cookies that a script sees", b.text("#viewer")+b.value("document.cookie"), "bob")

	must(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	b.refresh(shows("#status", "tsugi is not answering. This page is stale"))
	must(t, s.cmd.Process.Signal(syscall.SIGCONT))
	rewrite(config + callers + "limts: {}\n")
	b.refresh(shows("#refusal", "The config was not reloaded") + `&& !document.querySelector("#status").textContent`)
	rewrite(config + callers)
	b.refresh(`!document.querySelector("#refusal")`)
	rewrite(config + strings.ReplaceAll(callers, "bob-key", "new-key"))
	b.await(shows("#status", "your key is no longer accepted") + "&&" + shows("#runs", "bobs-run"))
}

func TestASessionReadsOnAnyReplicaAndCallsNoModel(t *testing.T) {
	t.Parallel()
	b := scripted(t, "chat", usePing)
	s := serve(t, chain(b)+callers)
	signIn := func(next string) reply {
		form := url.Values{"key": {" ada-key\n"}, "next": {next}}.Encode()
		return replyOn(t, s.connect(t, fmt.Sprintf("POST /dashboard/sign-in HTTP/1.1\r\nHost: localhost\r\nOrigin: https://localhost\r\n"+
			"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n%s", len(form), form)))
	}
	for next, want := range map[string]string{
		"/dashboard/run?id=a": "/dashboard/run?id=a", "//page.test/a": "/a", "https://page.test": "/", `/\page.test`: "/%5Cpage.test", "/.//page.test": "/page.test",
	} {
		equal(t, "where "+next+" leads", signIn(next).header.Get("Location"), want)
	}
	set := signIn("/").header.Get("Set-Cookie")
	holds(t, "the cookie", set, "HttpOnly", "SameSite=Lax", "Secure")
	lacks(t, "the cookie", set, "ada")
	cookie, _, _ := strings.Cut(set, ";")
	_, token, _ := strings.Cut(cookie, "=")

	holds(t, "another replica's page", s.again(t).fetch(t, "/", "", "Cookie", cookie).ok(t).raw, `"viewer">ada<`)
	for _, header := range [][]string{{"Cookie", cookie}, bearer(token), {"X-Api-Key", token}} {
		s.fetch(t, "/v1/messages", messageBody(helloMessage, ""), header...).fails(t, 401)
	}
	equal(t, "the requests to the backend", b.asked(), 0)
	s.fetch(t, "/", "", "Cookie", strings.Replace(cookie, "=", "=9", 1)).fails(t, 401)
	for _, path := range []string{"/dashboard/stop?id=a", "/dashboard/sign-in", "/dashboard/sign-out"} {
		s.fetch(t, path, "x", "Cookie", cookie, "Sec-Fetch-Site", "same-site").fails(t, 403)
	}
}

func TestPagesNeedAKey(t *testing.T) {
	t.Parallel()
	s := serve(t, chain(scripted(t, "chat", usePing))+callers)
	for _, path := range []string{"/", "/dashboard/run?id=a", "/dashboard/problems", "/dashboard/assets/style.css", "/metrics"} {
		holds(t, "the challenge", s.fetch(t, path, "").fails(t, 401).header.Get("WWW-Authenticate"), "Basic")
	}
	equal(t, "the challenge to a refresh", s.fetch(t, "/", "", "X-Tsugi-Refresh", "1").fails(t, 401).header.Get("WWW-Authenticate"), "")
}
