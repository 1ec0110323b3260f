package cli

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) shareCommand() *cobra.Command {
	var sharing install.Sharing
	c := a.command("share NAME FILE", "Write a signed zip of an agent's definition, without your data", cobra.ExactArgs(2), system.Briefly, func(g api, args []string) error {
		file, err := filepath.Abs(args[1])
		if err == nil {
			err = replaceable(file)
		}
		if err != nil {
			return err
		}
		shared, err := call[install.Copy](g, http.MethodPost, path("agents", args[0], "share"), sharing)
		if err != nil {
			return err
		}
		if err := memory.WriteOutside(file, shared.Archive); err != nil {
			return err
		}
		shared.Archive = nil
		return a.result(shared, func(w io.Writer) {
			fmt.Fprintf(w, "Wrote %s: %d files, signed with your key %s.\n", args[1], len(shared.Files), shared.Key)
			lines := []string{"its grants, connections, credentials, conversations, and which schedules are on: these never go"}
			for _, left := range shared.LeftOut {
				lines = append(lines, left.Path+": "+left.Reason)
			}
			section(w, "Left out", lines)
		})
	})
	c.Flags().StringArrayVar(&sharing.Work, "work", nil, "also send this `file` or folder of its work, as far as that is shareable")
	c.Flags().StringArrayVar(&sharing.NotSecret, "not-secret", nil, "send this `file` although something in it looks like a secret")
	return c
}

// replaceable refuses to write over anything but an earlier copy, or an empty file.
func replaceable(file string) error {
	if info, err := os.Stat(file); err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return nil // writing says why not
	}
	if z, err := zip.OpenReader(file); err == nil {
		defer func() { _ = z.Close() }() // it was only read
		if _, err := fs.Stat(z, format.SignatureFile); err == nil {
			return nil
		}
	}
	return problem.New(problem.Conflict, "%s exists, and is not a shared agent; give another name", file)
}
