package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"time"

	"github.com/chromedp/chromedp"
)

// timeOpening compares how long a conversation of 100 messages and one of 10,000 take to open.
func timeOpening(o options, dir string, s *subject) error {
	stop, err := s.start()
	if err != nil {
		return err
	}
	defer stop()
	var conversations [2]string
	for i, messages := range []int{100, 10_000} {
		for range messages / 2 {
			if conversations[i], err = s.turn(conversations[i], plainPrompt); err != nil {
				return err
			}
		}
	}
	printed, err := s.command([]string{"open"}).Output()
	if err != nil {
		return err
	}
	link := regexp.MustCompile(`(http://\S+/)#link=\S+`).FindStringSubmatch(string(printed))
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(o.chromium), chromedp.NoInheritEnv, chromedp.Env("HOME="+dir, "PATH="+os.Getenv("PATH")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost"))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	if err := chromedp.Do(ctx, chromedp.Navigate(link[0]), chromedp.WaitVisible(chromedp.CSS(".composer"))); err != nil {
		return err
	}

	for _, way := range []struct {
		name string
		open func(conversationID string) error
	}{
		{"the API", func(id string) error {
			_, _, err := s.request(http.MethodGet, "/conversations/"+id+"/messages", "")
			return err
		}},
		{"satchel chat", func(id string) error { return s.command([]string{"chat", "--conversation", id}).Run() }},
		{"the web app, loaded anew", func(id string) error {
			return chromedp.Do(ctx, chromedp.Navigate("about:blank"), chromedp.Navigate(link[1]+"#/chat/"+id), chromedp.WaitVisible(chromedp.CSS(".log .prose:last-child")))
		}},
	} {
		var samples [2][]float64
		for range 4 * o.rounds {
			for i, id := range conversations {
				started := time.Now()
				if err := way.open(id); err != nil {
					return fmt.Errorf("%s: %w", way.name, err)
				}
				samples[i] = append(samples[i], time.Since(started).Seconds()*1000)
			}
		}
		short, long := median(samples[0]), median(samples[1])
		fmt.Printf("Opening in %s: %.1f ms with 100 messages, %.1f ms with 10,000: %.2f (target 2)\n", way.name, short, long, long/short)
	}
	return nil
}
