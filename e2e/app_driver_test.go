package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"
)

// webApp is the owner's browser, at the web app. It finds things as a person does: by what they say.
type webApp struct {
	tab
	axe           string
	authenticator webauthn.AuthenticatorID

	mu     sync.Mutex
	faults []string
}

var appLink = regexp.MustCompile(`http://localhost:\d+/#link=\S+`)

// newWebApp starts a browser that can make passkeys. A script's error, or anything that the page's policy had to stop, fails the test.
func newWebApp(t *testing.T) *webApp {
	t.Helper()
	axe := string(must(os.ReadFile(filepath.Join(npmPackage(t, "axe-core"), "axe.min.js"))))
	w := &webApp{tab: startBrowser(t, program(t, "chromium")), axe: axe}
	w.screen(wide, "light")
	must(chromedp.Call(w.ctx, webauthn.Enable, webauthn.EnableParams{}))
	w.authenticator = must(chromedp.Call(w.ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: "ctap2", Transport: "internal", HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}})).AuthenticatorID
	console := chromedp.Console(w.ctx)
	go func() {
		for m, err := range console {
			if err == nil && !strings.HasSuffix(m.URL, "/frame.html") && (m.Exception != nil || m.Source == "security" || strings.Contains(m.Text, "Trusted")) {
				w.mu.Lock()
				w.faults = append(w.faults, fmt.Sprintln(m.URL, m.Line, m.Text))
				w.mu.Unlock()
			}
		}
	}()
	t.Cleanup(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		equal(t, "faults in the browser's console", strings.Join(w.faults, ""), "")
	})
	return w
}

// takeFault reports whether there has been a fault that the test provoked, and forgets it.
func (w *webApp) takeFault(phrase string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := len(w.faults)
	w.faults = slices.DeleteFunc(w.faults, func(fault string) bool { return strings.Contains(fault, phrase) })
	return len(w.faults) < before
}

// openApp signs a browser in at the server that is running.
func (o *owner) openApp() *webApp {
	o.t.Helper()
	w := newWebApp(o.t)
	w.do(chromedp.Navigate(appLink.FindString(o.ok("open"))))
	w.shows("New chat")
	return w
}

func (w *webApp) do(steps ...chromedp.Action[chromedp.Void]) {
	w.t.Helper()
	equal(w.t, "driving the browser", chromedp.Do(w.ctx, steps...), nil)
}

// inPage calls a function in the page. It gives the zero value while the page is between documents.
func inPage[T any](w *webApp, function string, args ...any) T {
	value, _ := chromedp.Run(w.ctx, chromedp.Evaluate[T]("("+function+")(..."+string(must(json.Marshal(args)))+")", chromedp.EvalAwaitPromise))
	return value
}

func (w *webApp) text() string { return inPage[string](w, `() => document.body.innerText`) }

func (w *webApp) until(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s; the page says:\n%s", what, w.text())
		}
	}
}

func (w *webApp) shows(phrases ...string) {
	w.t.Helper()
	for _, phrase := range phrases {
		w.until("the page shows "+phrase, func() bool { return strings.Contains(w.text(), phrase) })
	}
}

func (w *webApp) lacks(phrase string) {
	w.t.Helper()
	w.until("the page no longer shows "+phrase, func() bool { text := w.text(); return text != "" && !strings.Contains(text, phrase) })
}

// visit goes to a page, and waits for it to show the phrases.
func (w *webApp) visit(page string, phrases ...string) {
	w.t.Helper()
	inPage[bool](w, `page => { document.querySelector('main').ariaBusy = location.hash !== page; location.hash = page }`, "#/"+page)
	w.until("the page has loaded", func() bool { return inPage[bool](w, `() => document.querySelector('main').ariaBusy === 'false'`) })
	w.shows(phrases...)
}

// control is a script's expression for the last visible control whose name starts with label; in the dialog, if one is open.
const control = `[...[...document.querySelectorAll('body, dialog[open]')].at(-1).querySelectorAll(kinds)].findLast(e => e.checkVisibility() && !e.disabled &&
	(e.ariaLabel ?? (e.labels?.[0] ?? e).innerText).trim().startsWith(label))`

// press clicks with the mouse.
func (w *webApp) press(label string) {
	w.t.Helper()
	var at []float64
	w.until("there is a control "+label, func() bool {
		at = inPage[[]float64](w, `(kinds, label) => {
			const e = `+control+`
			e.scrollIntoView({block: 'center'})
			const box = e.getClientRects()[0], at = [box.x + box.width / 2, box.y + box.height / 2]
			return e.contains(document.elementFromPoint(...at)) ? at : null
		}`, "button, a, summary, input[type=checkbox]", label)
		return at != nil
	})
	w.do(chromedp.MouseClickXY(at[0], at[1]))
}

// enter replaces what a field holds.
func (w *webApp) enter(label, text string) {
	w.t.Helper()
	w.until("there is a field "+label, func() bool {
		return inPage[bool](w, `(kinds, label) => { const e = `+control+`; e.focus(); e.select(); return true }`, "input, textarea", label)
	})
	must(chromedp.Call(w.ctx, input.InsertText, input.InsertTextParams{Text: text}))
}

func (w *webApp) choose(label, option string) {
	w.t.Helper()
	w.until("there is a choice "+label, func() bool {
		return inPage[bool](w, `(kinds, label, option) => {
			const e = `+control+`
			e.value = [...e.options].find(o => o.text.startsWith(option)).value
			return e.dispatchEvent(new Event('change'))
		}`, "select", label, option)
	})
}

func (w *webApp) say(text string) {
	w.t.Helper()
	w.enter("Message", text)
	must(chromedp.Call(w.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r"}))
}

func (w *webApp) verifyUser(verified bool) {
	must(chromedp.Call(w.ctx, webauthn.SetUserVerified, webauthn.SetUserVerifiedParams{AuthenticatorID: w.authenticator, IsUserVerified: verified}))
}

const (
	wide   = 1280
	narrow = 390
)

func (w *webApp) screen(width int64, scheme string) {
	w.do(chromedp.EmulateViewport(width, 800))
	must(chromedp.Call(w.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
}

// looks checks the page with axe-core, wide and light and then narrow and dark.
// With go test -artifacts, it keeps a picture of it in all four ways.
func (w *webApp) looks(name string) {
	w.t.Helper()
	if !inPage[bool](w, `() => 'axe' in window`) {
		must(chromedp.Run(w.ctx, chromedp.Evaluate[bool](w.axe+";true")))
	}
	for _, way := range []struct {
		width   int64
		scheme  string
		checked bool
	}{{narrow, "dark", true}, {narrow, "light", false}, {wide, "dark", false}, {wide, "light", true}} {
		if way.checked || keepingPictures() {
			w.screen(way.width, way.scheme)
		}
		what := fmt.Sprintf("%s-%d-%s", name, way.width, way.scheme)
		if way.checked {
			found := inPage[string](w, `async () => {
				await Promise.all(document.getAnimations().filter(a => a.effect.getTiming().iterations === 1).map(a => a.finished.catch(() => {})))
				const {violations} = await axe.run({iframes: false, preload: false, resultTypes: ['violations']})
				return 'Found:' + violations.filter(v => v.impact === 'serious' || v.impact === 'critical').map(v => '\n' + v.id + ' at ' + v.nodes.map(n => n.html).join(' and ')).join('') +
					[...document.querySelectorAll('html, main, .thread')].filter(e => e.scrollWidth > e.clientWidth).map(e => '\n' + e.tagName + ' scrolls sideways').join('')
			}`)
			if found != "Found:" {
				w.t.Errorf("%s: %s", what, found)
			}
		}
		w.picture(what)
	}
}

func keepingPictures() bool { return flag.Lookup("test.artifacts").Value.String() == "true" }

func (w *webApp) picture(name string) {
	if keepingPictures() {
		equal(w.t, "keeping a picture", os.WriteFile(filepath.Join(w.t.ArtifactDir(), name+".png"), must(chromedp.Run(w.ctx, chromedp.CaptureScreenshot())), 0o600), nil)
	}
}
