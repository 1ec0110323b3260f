package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/service"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) serviceCommand() *cobra.Command {
	change := func(do func(*service.Service, context.Context) error) func(context.Context, *service.Service) error {
		return func(ctx context.Context, s *service.Service) error {
			err := do(s, ctx)
			if err == nil {
				_, err = a.showService(ctx, s)
			}
			return err
		}
	}
	return group("service", "Keep the server running, under systemd or launchd",
		a.serviceInstallCommand(),
		a.withService("status", "Say whether the service is running; exit 1 if not", func(ctx context.Context, s *service.Service) error {
			status, err := a.showService(ctx, s)
			return choose(err == nil && !status.Running, errReported, err)
		}),
		a.withService("start", "Start the service", change((*service.Service).Start)),
		a.withService("stop", "Stop the service, until it is started or you next log in", change((*service.Service).Stop)),
		a.withService("uninstall", "Stop the service and remove it; the Memory and its key stay", func(ctx context.Context, s *service.Service) error {
			removed, err := s.Uninstall(ctx)
			if err != nil {
				return err
			}
			return a.saidf(map[string]bool{"removed": removed}, "%s", choose(removed, "The service is stopped and removed. Your Memory and its key are as they were.", "No service was installed."))
		}))
}

func (a *app) withService(use, short string, run func(context.Context, *service.Service) error) *cobra.Command {
	return a.offline(use, short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		s, err := service.Find()
		if err != nil {
			return err
		}
		return run(ctx, s)
	})
}

func (a *app) showService(ctx context.Context, s *service.Service) (service.Status, error) {
	status, err := s.Status(ctx)
	if err != nil {
		return status, err
	}
	return status, a.result(status, func(w io.Writer) {
		if !status.Installed && !status.Running {
			fmt.Fprintln(w, "No service is installed; `satchel service install` installs one.")
			return
		}
		fmt.Fprintf(w, "The service is %s, under %s.\n  Its file: %s\n  Its log:  %s\n", choose(status.Running, "running", "not running"), status.Manager, status.File, status.Log)
		if status.Caveat != "" {
			fmt.Fprintln(w, status.Caveat)
		}
	})
}

func (a *app) serviceInstallCommand() *cobra.Command {
	var listen system.Listen
	var onlyPrint bool
	c := a.withService("install", "Run `satchel serve` with these flags, now and at each login; it replaces an earlier service", func(ctx context.Context, s *service.Service) error {
		options, err := a.options()
		if err != nil {
			return err
		}
		job, err := a.serviceJob(options, listen)
		if err != nil {
			return err
		}
		if onlyPrint {
			text, err := s.Text(job)
			if err != nil {
				return err
			}
			return a.result(map[string]string{"file": s.File, "text": text}, func(w io.Writer) { fmt.Fprint(w, text) })
		}
		if err := s.Install(ctx, job); err != nil {
			return err
		}
		a.notef("Starting: %s", shellWords(job.Command))
		if system.Served(ctx, options.Dir) {
			a.notef("Another satchel server holds this Memory. The service takes over when you stop that one.")
		}
		if err := s.Start(ctx); err != nil {
			return err
		}
		if err := awaitService(ctx, s, options.Dir); err != nil {
			return err
		}
		_, err = a.showService(ctx, s)
		return err
	})
	listenFlags(c, &listen)
	c.Flags().BoolVar(&onlyPrint, "print", false, "print the service's file, and install nothing")
	return c
}

// awaitService returns once the Memory is served. A manager says only that it started a process.
func awaitService(ctx context.Context, s *service.Service, dir string) error {
	const toStart, toServe = 2 * time.Second, time.Minute // the background server may take half of that to hand over
	for began := time.Now(); !system.Served(ctx, dir); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) < toStart {
			continue
		}
		status, err := s.Status(ctx)
		if err != nil {
			return err
		}
		if !status.Running || time.Since(began) > toServe {
			return problem.New(problem.Tool, "the service is installed, but it is not serving; its log says why (%s). If its port is taken, run this again with --listen", s.Log)
		}
	}
	return nil
}
