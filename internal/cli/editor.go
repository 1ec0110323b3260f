package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/satchel/satchel/internal/plain"
)

// lineBreak stands for a newline in a message that is being edited, since the editor has one line.
const lineBreak = "\u2424"

// editor reads lines from a terminal, with editing, history and completion of commands.
type editor struct {
	terminal *term.Terminal
	keys     *keys
}

func newEditor(in *os.File, out io.Writer, commands []string) *editor {
	e := &editor{keys: &keys{terminalInput: terminalInput{file: in}}}
	e.terminal = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e.keys, out}, "")
	e.terminal.AutoCompleteCallback = func(line string, _ int, key rune) (string, int, bool) {
		if key != '\t' {
			return "", 0, false
		}
		fitting := slices.DeleteFunc(slices.Clone(commands), func(command string) bool { return !strings.HasPrefix(command, line) })
		if len(fitting) != 1 {
			return "", 0, false
		}
		return fitting[0] + " ", len(fitting[0]) + 1, true
	}
	return e
}

func (e *editor) remember(message string) {
	e.terminal.History.Add(strings.ReplaceAll(plain.Text(message), "\n", lineBreak))
}

// read leaves the terminal as it found it, so that Ctrl-C is a signal while a reply runs. The owner's leaving is io.EOF.
func (e *editor) read(ctx context.Context, prompt string) (string, error) {
	fd := int(e.keys.file.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }() // the terminal may have gone
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = e.terminal.SetSize(width, height) // it only redraws
	}
	e.terminal.SetBracketedPasteMode(true)
	defer e.terminal.SetBracketedPasteMode(false)
	e.terminal.SetPrompt(string(e.terminal.Escape.Cyan) + prompt + string(e.terminal.Escape.Reset))
	e.keys.ctx, e.keys.typed = ctx, false
	line, err := e.terminal.ReadLine()
	if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
		_, _ = e.terminal.Write([]byte("\n")) // the shell's prompt gets a line of its own
		return "", io.EOF
	}
	return strings.TrimSpace(strings.ReplaceAll(line, lineBreak, "\n")), nil
}

// keys changes what is typed before the editor sees it: a pasted newline and
// Ctrl-J do not send the message, and Ctrl-C clears it before it leaves.
type keys struct {
	terminalInput
	pending []byte
	// recent is the last few bytes, in which a paste's brackets are looked for.
	recent         []byte
	pasting, typed bool
}

func (k *keys) Read(p []byte) (int, error) {
	for len(k.pending) == 0 {
		n, err := k.terminalInput.Read(p)
		if err != nil {
			return 0, err
		}
		for _, b := range p[:n] {
			k.pending = append(k.pending, k.translate(b)...)
		}
	}
	n := copy(p, k.pending)
	k.pending = k.pending[n:]
	return n, nil
}

func (k *keys) translate(b byte) string {
	const ctrlC, toEndAndClear = 3, "\x05\x15"
	k.recent = append(k.recent[max(len(k.recent)-5, 0):], b)
	k.pasting = bytes.HasSuffix(k.recent, []byte("\x1b[200~")) || k.pasting && !bytes.HasSuffix(k.recent, []byte("\x1b[201~"))
	typed := k.typed
	switch k.typed = b != ctrlC; {
	case b == '\n' && bytes.HasSuffix(k.recent, []byte("\r\n")):
		return ""
	case b == '\n', b == '\r' && k.pasting:
		return lineBreak
	case b == ctrlC && typed && !k.pasting:
		return toEndAndClear
	}
	return string([]byte{b})
}

// terminalInput reads a terminal until its context ends. A plain read could not
// be called off, and would take the next thing typed from whoever reads then.
type terminalInput struct {
	file *os.File
	ctx  context.Context
}

func (t terminalInput) Read(p []byte) (int, error) {
	fd := int(t.file.Fd())
	for t.ctx.Err() == nil {
		var readable unix.FdSet
		readable.Set(fd)
		pause := unix.NsecToTimeval(int64(50 * time.Millisecond))
		// Not poll, which macOS does not support on every terminal.
		if n, err := unix.Select(fd+1, &readable, nil, nil, &pause); (n > 0 || err != nil && !errors.Is(err, unix.EINTR)) && t.ctx.Err() == nil {
			return t.file.Read(p)
		}
	}
	return 0, t.ctx.Err()
}
