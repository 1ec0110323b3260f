package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/shop"
)

// These wait each limit out on the real clock, so -full-size is best given a high -parallel.

// lasts waits for a process that has just started, and must end once so many seconds have passed.
func (p *process) lasts(seconds int) *process {
	p.t.Helper()
	want := time.Duration(seconds) * time.Second
	select {
	case <-p.ended:
		p.t.Fatalf("it ended before its %v: %v", want, p)
	case <-time.After(want * 4 / 5):
	}
	select {
	case <-p.ended:
	case <-time.After(want/5 + patience):
		p.t.Fatalf("it goes on after its %v: %v", want, p)
	}
	return p
}

// delay holds a request for a number of seconds, or until its sender has gone.
func delay(r *http.Request, seconds int) {
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-r.Context().Done():
	}
}

// slowly tries a limit on time from both sides. start is given how long the other party is to take, and starts a command.
func slowly(t *testing.T, seconds int, phrase string, start func(o *owner, takes int) *process) {
	for _, takes := range []int{seconds * 3 / 4, 10 * seconds} {
		t.Run(fmt.Sprint(takes, "s"), func(t *testing.T) {
			t.Parallel()
			heavy(t)
			if p := start(newOwner(t, nil).capped(768), takes); takes < seconds {
				p.ends().exits(0)
			} else {
				equal(t, "it succeeded", p.lasts(seconds).says(phrase).cmd.ProcessState.Success(), false)
			}
		})
	}
}

func TestLimitOfAModelsSilence(t *testing.T) {
	t.Parallel()
	slowly(t, limit(t, "A model's silence; its whole stream")[0], "sent nothing for 10m", func(o *owner, takes int) *process {
		o.addModel(modeltest.InOrder(modeltest.Reply{Raw: func(w http.ResponseWriter, r *http.Request) {
			delay(r, takes)
			modeltest.Say("Done.").Stream(w, 1)
		}}))
		return o.start("ask", "go")
	})
}

func TestLimitOfACompanysDocumentInTime(t *testing.T) {
	t.Parallel()
	slowly(t, limit(t, "A company's discovery or metadata document")[1], "the limit is 30 s", func(o *owner, takes int) *process {
		s := o.newShop()
		s.on(pap.DiscoveryPath, func(w http.ResponseWriter, r *http.Request) { delay(r, takes); s.ServeHTTP(w, r) })
		return o.start("company", "add", "shop", s.site.Domain, "--allow-private")
	})
}

func TestLimitOfACallInTime(t *testing.T) {
	t.Parallel()
	seconds := limit(t, "One call to a company or an API")[0]
	slowly(t, seconds, "more than 1m", func(o *owner, takes int) *process {
		o.write("../api.yaml", "openapi: 3.1.0\npaths: {/a: {get: {}}}")
		o.ok("tool", "add", "api", "--openapi", "api.yaml", "--url", newWebsite(o.t, func(_ http.ResponseWriter, r *http.Request) { delay(r, takes) }).url)
		return o.start("tool", "call", "api_get_a", "{}")
	})
	slowly(t, seconds, "more than 1m", func(o *owner, takes int) *process {
		s := o.addShop()
		s.login(o, "shop", shop.DemoCustomer)
		s.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/orders") {
				delay(r, takes)
			}
			return false
		})
		return o.start("tool", "call", "shop_get_orders", "{}")
	})
}

func TestLimitOfTheWebInTime(t *testing.T) {
	t.Parallel()
	site := func(o *owner, takes *atomic.Int64) *website {
		return newWebsite(o.t, func(w http.ResponseWriter, r *http.Request) {
			delay(r, int(takes.Load()))
			fmt.Fprint(w, `{"results":[]}`)
		})
	}
	for tool, seconds := range map[string]int{"web_fetch": limit(t, "A fetched page; its text; its address")[1], "web_search": limit(t, "A web search's query; its results")[2]} {
		slowly(t, seconds, "more than 30s", func(o *owner, takes int) *process {
			var held atomic.Int64
			s := site(o, &held)
			o.ok("web", "on", "fetch", "--allow-private", s.host)
			o.ok("web", "on", "search", s.url)
			held.Store(int64(takes))
			return o.start("tool", "call", tool, map[string]string{"web_fetch": fetchOf(s.url).Arguments, "web_search": `{"query":"a"}`}[tool])
		})
	}
}

func TestLimitOfAServerInTime(t *testing.T) {
	o, n := atLimit(t, "An MCP server's start, or its answer", nil)
	call := func(o *owner, takes int, flags ...string) *process {
		mail := newMailServer(o.t)
		mail.AddTool(&mcp.Tool{Name: "nap", InputSchema: jsontext.Value(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				delay(new(http.Request).WithContext(o.t.Context()), takes)
				return &mcp.CallToolResult{}, nil
			})
		o.ok(append([]string{"tool", "add", "mail", "--url", mail.url}, flags...)...)
		return o.start("tool", "call", "mail_nap", "{}")
	}
	o.refuses("to 1h", "tool", "add", "mail", "--url", newMailServer(t).url, "--timeout", fmt.Sprint(n[1]+1, "s"))
	slowly(t, n[0], "1m", func(o *owner, takes int) *process { return call(o, takes) })
	slowly(t, n[0], "1m", func(o *owner, takes int) *process {
		mail, once := newMailServer(o.t), new(sync.Once)
		mail.intercept(func(http.ResponseWriter, *http.Request) bool {
			once.Do(func() { delay(new(http.Request).WithContext(o.t.Context()), takes) })
			return false
		})
		return o.start("tool", "add", "mail", "--url", mail.url)
	})
	call(o, map[bool]int{true: n[0] + 5}[*fullSize], "--timeout", fmt.Sprint(n[1], "s")).ends().exits(0)
}

func TestLimitOfAScriptInTime(t *testing.T) {
	t.Parallel()
	n := limit(t, "One call to an agent's script or server")
	o := newScripter(t, fmt.Sprintf(`{"timeout_seconds": %d}`, n[1]+1)).capped(768)
	contains(t, o.start("agent", "show").ends().String(), "at most 3600")
	o.declare(fmt.Sprintf(`{"scripts": {"shell": {"timeout_seconds": %d}}}`, n[1]))
	o.ok("agent", "allow", "assistant")
	slowly(t, n[0], "more than 60 s", func(other *owner, takes int) *process {
		o := newScripter(other.t, "{}")
		o.ok("agent", "allow", "assistant")
		return o.shell(fmt.Sprint("sleep ", takes))
	})
	o.shell(fmt.Sprint("sleep ", map[bool]int{true: n[0] + 5}[*fullSize])).ends().exits(0)
}

// after returns once a number of seconds have passed, and reports whether they are within a limit.
func after(takes, seconds int) (inTime bool) {
	if takes < seconds {
		time.Sleep(time.Duration(takes) * time.Second)
	}
	return takes < seconds
}

func TestLimitOfWaitingForTheOwner(t *testing.T) {
	t.Parallel()
	signIn := limit(t, "A sign-in in the browser")[0]
	slowly(t, signIn, "expired", func(o *owner, takes int) *process {
		s := o.addShop()
		p := o.start("company", "login", "shop", "--direct")
		if link := shownLink(p); after(takes, signIn) {
			equal(o.t, "answering", shop.AnswerAs(o.t.Context(), s.world.Network.Transport(), link, shop.DemoCustomer, true), nil)
		}
		return p
	})
	t.Run("a question", func(t *testing.T) {
		o, n := atLimit(t, "A server's questions in one call; one question", nil)
		heavy(t)
		var count, size atomic.Int64
		count.Store(1)
		size.Store(100)
		o.askingServer(&count, &size)
		o.serve()
		answered := o.start("tool", "call", "mail_ask", "{}")
		first := o.questionOf(answered)
		unanswered := o.start("tool", "call", "mail_ask", "{}")
		time.AfterFunc(time.Duration(n[2]*3/4)*time.Second, func() { o.start("inbox", "answer", first.ID, "{}") })
		unanswered.lasts(n[2]).exits(0, "0 answered")
		answered.exits(0, "1 answered")
	})
	t.Run("a pairing code", func(t *testing.T) {
		o, n := atLimit(t, "A pairing code, of a device or a channel", nil)
		s := o.serve().as("")
		code := func(name string) string {
			return `{"code":"` + result[gateway.Device](o, "device", "add", name).Code + `"}`
		}
		now, later, never := code("now"), code("later"), code("never")
		s.answers(200, "POST", "/devices/pairing", now)
		s.answers(401, "POST", "/devices/pairing", now)
		if endsQuickly(t) {
			return
		}
		bot := newWebsite(t, func(w http.ResponseWriter, r *http.Request) {
			delay(r, 1)
			fmt.Fprint(w, map[bool]string{true: `{"ok":true,"result":{"username":"bot"}}`, false: `{"ok":true,"result":[]}`}[strings.HasSuffix(r.URL.Path, "getMe")])
		})
		channel := o.startWith(botToken+"\n", "channel", "add", "telegram", "--key-stdin", "--url", bot.url)
		after(n[0]*3/4, n[0])
		s.answers(200, "POST", "/devices/pairing", later)
		channel.lasts(n[0]/4).exits(1, "not sent in time")
		contains(t, s.answers(401, "POST", "/devices/pairing", never), "over ten minutes old")
	})
}

func TestLimitOfWaitingForTheLock(t *testing.T) {
	t.Parallel()
	slowly(t, limit(t, "Waiting for another process's lock, if it does not answer")[0], "held this Memory for 2m", func(o *owner, takes int) *process {
		s := o.serve()
		s.signal(syscall.SIGSTOP)
		time.AfterFunc(time.Duration(takes)*time.Second, func() { s.signal(syscall.SIGCONT) })
		return o.start("agent", "list")
	})
}

func TestLimitOfCallsInFlightAtAStop(t *testing.T) {
	t.Parallel()
	seconds := limit(t, "Calls in flight when satchel stops")[0]
	for takes, want := range map[int]string{seconds / 2: "done", 10 * seconds: "unknown"} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			heavy(t)
			o := newOwner(t, nil)
			b := o.addBank(func(string) int { delay(new(http.Request).WithContext(t.Context()), takes); return http.StatusOK })
			o.ok("grant", "assistant", "external:bank", "--level", "full")
			s := o.serve()
			o.order("5")
			eventually(t, "the order has come", func() bool { return b.received() != "" })
			s.signal(syscall.SIGTERM)
			s.lasts(min(takes, seconds) - 2)
			equal(t, "the outcome", o.outcomes(), want)
		})
	}
}

func TestLimitsOfAGitDownload(t *testing.T) {
	o, n := atLimit(t, "A package's download by git", nil)
	heavy(t)
	o.download(exportFiles{"repo/AGENTS.md": "Hello."})
	noise := make([]byte, n[0]<<20+1<<20)
	must(rand.Read(noise))
	o.write("../repo/sub/AGENTS.md", "Hello.")
	o.write("../repo/noise", string(noise))
	o.commit("repo")
	// A stand-in for ssh, which serves the repository and then keeps the connection for a while.
	serve := func(takes int) {
		put(t, o.beside("bin/ssh"), fmt.Sprintf("#!/bin/sh\n[ \"$1\" = -G ] && exit 1\ngit upload-pack '%s'\nexec sleep %d\n", o.beside("repo"), takes))
	}
	o.env = append(o.env, "PATH="+o.beside("bin")+":"+os.Getenv("PATH"))
	inspect := func(mib string) []string {
		return []string{"agent", "inspect", "ssh://git.example/repo#sub", "--max-mib", mib}
	}
	serve(3)
	o.ok(inspect("2")...)
	o.refuses("over 4 MiB, four times the limit", inspect("1")...)
	serve(2 * n[1])
	o.start(inspect("2")...).lasts(n[1]).says("more than 10m")
}

func TestLimitsOfAnInstanceInTime(t *testing.T) {
	t.Parallel()
	n := limit(t, "A hook; a set-up script; one `instance_run`; one harvest")
	for i, try := range []func(s *spawner, takes int) *process{
		func(s *spawner, takes int) *process {
			s.addCapability("acme.nap", `"hooks":{"spawn":{"command":"hook.sh","required":true}}`, fmt.Sprint("sleep ", takes))
			s.ok("type", "set", "napper", "--capability", "acme.nap")
			s.ok("type", "assign", "coder", "napper")
			s.ok("capability", "trust", "acme.nap", "--yes")
			return s.start("spawn", "coder", "--no-launch")
		},
		func(s *spawner, takes int) *process {
			put(s.t, s.repo+"/setup.sh", fmt.Sprint("#!/bin/sh\nsleep ", takes))
			s.sh(s.repo, "git add .; git commit -qm setup")
			return s.start("spawn", "coder", "--no-launch", "--repo", s.repo, "--setup", s.repo+"/setup.sh")
		},
		func(s *spawner, takes int) *process {
			s.model.Play(modeltest.Steps(modeltest.Call{Name: "instance_run", Arguments: fmt.Sprintf(`{"command":"sleep %d"}`, takes)}))
			s.ok("grant", "coder", "tool:instance_run", "--level", "full")
			name := s.spawn("coder", "--task", "Nap.").Name
			watcher := &owner{t: s.t, home: s.home, env: s.env, program: "/bin/sh"}
			return watcher.start("-c", `until "$0" attach "$1" | grep -A9 Result:; do sleep 5; done`, binary, name)
		},
		func(s *spawner, takes int) *process {
			s.ok("type", "assign", "coder", "member")
			made := s.spawn("coder", "--no-launch")
			put(s.t, made.Home+"/notes/a.md", "Brass.")
			s.model.Play(modeltest.InOrder(modeltest.Reply{Raw: func(w http.ResponseWriter, r *http.Request) {
				for range takes { // it is not silent
					delay(r, 1)
					fmt.Fprint(w, ":\n\n")
					_ = http.NewResponseController(w).Flush() // satchel may have gone
				}
				modeltest.Say("Done.").Stream(w, 1)
			}}, modeltest.Say("Done.")))
			return s.start("harvest", made.Name)
		},
	} {
		for _, takes := range []int{n[i] * 3 / 4, 2 * n[i]} {
			t.Run(fmt.Sprint(i, " ", takes, "s"), func(t *testing.T) {
				t.Parallel()
				heavy(t)
				program(t, "bwrap")
				p := try(newSpawner(t, saysHello), takes).lasts(min(takes, n[i]))
				equal(t, "it was stopped: "+p.String(), strings.Contains(p.String(), fmt.Sprint("took more than ", time.Duration(n[i])*time.Second)), takes > n[i])
			})
		}
	}
}
