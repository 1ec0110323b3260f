package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/problem"
)

// misuse says in the owner's terms why a command line was refused. Cobra's errors have no types.
func misuse(c *cobra.Command, err error) error {
	text, word := err.Error(), ""
	if _, other := fmt.Sscanf(text, "unknown command %q", &word); other == nil {
		text = fmt.Sprintf("unknown command %q for %q", word, c.CommandPath())
		if meant := resembling(c, word); len(meant) > 0 {
			text += "; try `" + strings.Join(meant, "` or `") + "`"
		}
	} else if strings.Contains(text, " arg(s)") {
		text = fmt.Sprintf("it takes the form `%s %s`", c.Parent().CommandPath(), c.Use)
		if c.Flags().NArg() >= len(strings.Fields(c.Use)) {
			text += ", so put quotes around any text that has spaces or a *"
		}
	} else if len(c.ValidArgs) > 0 && strings.HasSuffix(text, strconv.Quote(c.CommandPath())) {
		text += "; it takes " + strings.Join(c.ValidArgs, ", ")
	} else if number, ok := errors.AsType[*strconv.NumError](err); ok && number.Func == "ParseInt" {
		text = strings.Replace(text, number.Error(), "it needs a whole number, in digits alone", 1)
	}
	return problem.New(problem.Invalid, "%s; see `%s --help`", text, c.CommandPath())
}

// resembling returns up to three commands below c: those of that very name, or else those spelt much like it.
func resembling(c *cobra.Command, word string) (paths []string) {
	for _, child := range c.Commands() {
		for _, below := range child.Commands() {
			if below.Name() == word {
				paths = append(paths, below.CommandPath())
			}
		}
	}
	if c.SuggestionsMinimumDistance = 2; len(paths) == 0 {
		for _, name := range c.SuggestionsFor(word) {
			paths = append(paths, c.CommandPath()+" "+name)
		}
	}
	return paths[:min(len(paths), 3)]
}
