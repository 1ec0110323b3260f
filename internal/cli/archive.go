package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/archive"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) backupCommand() *cobra.Command {
	return a.archiving("backup FILE", "Write the whole Memory to an archive, while it is in use", system.AtLength,
		func(g api, _ *system.Connection, file *archive.File) (packed, error) {
			resp, err := g.send(http.MethodPost, "/backups", nil)
			if err != nil {
				return packed{}, err
			}
			defer resp.Body.Close()
			summary, err := file.Fill(g.ctx, resp.Body, a.archiveProgress("Backing up"))
			if err != nil {
				return packed{}, fmt.Errorf("no backup was written: %w", err)
			}
			return packed{Summary: summary}, file.Publish()
		})
}

func (a *app) moveCommand() *cobra.Command {
	move := a.archiving("move FILE", "Write an archive that is live where you restore it, and retire this home", system.Briefly,
		func(g api, c *system.Connection, file *archive.File) (packed, error) {
			left, err := call[gateway.List[instance.Left]](g, http.MethodPost, "/home/departure", nil)
			if err != nil {
				return packed{}, err
			}
			for _, one := range left.Items {
				for _, warning := range one.Warnings {
					a.warn([]string{one.Name + ": " + warning})
				}
			}
			summary, err := c.Move(g.ctx, file, a.archiveProgress("Packing"))
			if err != nil {
				err = fmt.Errorf("the Memory was not moved, and any server or instance that it had has stopped: %w", err)
			}
			return packed{Summary: summary, Instances: left.Items}, err
		})
	return a.confirmed("This stops the Memory's work here, and retires this folder. Move it?", move)
}

// packed is an archive that was written, with the instances that a move stopped.
type packed struct {
	File string `json:"file"`
	archive.Summary
	Instances []instance.Left `json:"instances,omitempty"`
}

// archiving is a command that writes an archive. It makes the file first, so that a bad name stops no work.
func (a *app) archiving(use, short string, how system.Use, write func(api, *system.Connection, *archive.File) (packed, error)) *cobra.Command {
	return a.command(use, short, cobra.ExactArgs(1), how, func(g api, args []string) error {
		connection, atHome := g.transport.(*system.Connection)
		if !atHome {
			return errOnlyAtHome()
		}
		file, err := connection.NewArchive(args[0])
		if err != nil {
			return err
		}
		defer file.Discard()
		summary, err := write(g, connection, file)
		if err != nil {
			return err
		}
		a.warnSkipped(summary.Summary)
		summary.File = args[0]
		return a.result(summary, func(w io.Writer) {
			for _, left := range summary.Instances {
				describeLeft(w, left)
			}
			fmt.Fprintf(w, "Wrote and verified %s: %s.\nIts secrets are sealed, and your key is not in it. Your documents and conversations are readable.\n", args[0], archived(summary.Summary))
			if summary.Kind == archive.Move {
				options, _ := a.options() // they have opened the Memory
				fmt.Fprintf(w, "This folder is retired. Take the archive and your key (%s) to the new machine, and run `satchel restore` there.\n", options.KeyFile)
			}
		})
	})
}

func (a *app) warnSkipped(s archive.Summary) {
	for _, skipped := range s.Skipped {
		a.warn([]string{"not in the archive: " + skipped})
	}
}

func archived(s archive.Summary) string {
	return fmt.Sprintf("%d files, %.1f MiB", s.Files, float64(s.Bytes)/(1<<20))
}

// archiveProgress says that work has begun, and then how far it is every two seconds.
func (a *app) archiveProgress(doing string) archive.Progress {
	var last time.Time
	return func(s archive.Summary) {
		if last.IsZero() {
			last = time.Now()
			a.notef("%s.", doing)
		} else if time.Since(last) > 2*time.Second {
			last = time.Now()
			a.notef("%s: %s so far.", doing, archived(s))
		}
	}
}

func (a *app) restoreCommand() *cobra.Command {
	what := system.Restoring{Verifying: a.archiveProgress("Verifying"), Unpacking: a.archiveProgress("Unpacking")}
	run := func(ctx context.Context, args []string) error {
		options, err := a.options()
		if err != nil {
			return err
		}
		what.File = args[0]
		r, err := system.Restore(ctx, options, what)
		if err != nil {
			return err
		}
		a.warnSkipped(r.Summary)
		return a.result(r, func(w io.Writer) { describeRestored(w, r) })
	}
	c := a.offline("restore FILE", "Make a Memory from the archive of a backup or a move, with its key", cobra.ExactArgs(1), run)
	c.Flags().BoolVar(&what.Replace, "replace", false, "replace the Memory in the folder; later purges, revocations, receipts and spending still hold")
	return a.confirmedIf(func([]string) bool { return what.Replace }, "Documents and conversations made since the archive will be lost. Replace them?", c)
}

func describeRestored(w io.Writer, r system.Restored) {
	fmt.Fprintf(w, "Restored the %s of %s to %s: %s.\n", r.Kind, when(r.CreatedAt), r.Memory, archived(r.Summary))
	if r.SetAside != "" {
		fmt.Fprintf(w, "What the folder held is now in %s.\n", r.SetAside)
	}
	if r.KeptAuthority {
		fmt.Fprintln(w, "Permissions, sign-ins, receipts, spending and purges stay as they were before this restore.")
	}
	if r.Live {
		fmt.Fprintln(w, "It is live. `satchel doctor` lists what this machine lacks.")
		return
	}
	why := choose(r.Kind == archive.Move, "This machine has already had this move, or a later state, so its", "Its")
	fmt.Fprintf(w, "%s outside actions are paused; approvals expired: %d. If no other copy is in use, run `satchel home claim`.\n", why, r.ExpiredApprovals)
}
