package instance

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/sandbox"
)

// startUpFiles are run by the owner's own shell, git or session, where they would have the key. env may name other places for them.
func startUpFiles(env []string) []string {
	const zsh, config = ".zshenv .zprofile .zshrc .zlogin .zlogout", "fish git tmux zsh systemd autostart environment.d"
	home := os.Getenv("HOME")
	files := slices.Concat(below(home, zsh), below(home+"/.config", config), below(home, `.profile .bashrc .bash_aliases .bash_profile .bash_login .bash_logout
		.tmux.conf .gitconfig .ssh/config .ssh/rc .ssh/authorized_keys Library/LaunchAgents`))
	for variable, names := range map[string]string{"ZDOTDIR": zsh, "XDG_CONFIG_HOME": config, "GIT_CONFIG_GLOBAL": "."} {
		// Not /dev/null, which is how git is told to read none.
		if place := cmp.Or(sandbox.Getenv(env, variable), os.Getenv(variable)); filepath.IsAbs(place) && place != os.DevNull {
			files = append(files, below(place, names)...)
		}
	}
	return files
}

func below(dir, names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// browserProfiles may hold a session of the web app, which is as good as the key until there is a passkey.
func browserProfiles(home string) []string {
	return slices.Concat(
		below(home, ".mozilla .librewolf .zen snap/firefox snap/chromium snap/brave Library/Safari Library/WebKit Library/Containers/com.apple.Safari"),
		below(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "mozilla google-chrome chromium BraveSoftware microsoft-edge vivaldi opera"),
		below(home+"/.var/app", "org.mozilla.firefox com.google.Chrome org.chromium.Chromium com.brave.Browser com.microsoft.Edge"),
		below(home+"/Library/Application Support", "Firefox Google/Chrome Chromium BraveSoftware Vivaldi Arc com.operasoftware.Opera"),
		[]string{home + "/Library/Application Support/Microsoft Edge"},
	)
}

// confined begins a program that works in the home.
func (in instance) confined(p plan, env []string) sandbox.Program {
	home := os.Getenv("HOME")
	program := sandbox.Program{Dir: in.home, Open: in.site(p).Dirs(), ReadOnly: startUpFiles(slices.Concat(p.Env, env)), Hidden: browserProfiles(home), Waived: in.Unconfined}
	program.Env = slices.Concat(p.Env, env, p.Set, []string{"SATCHEL_INSTANCE=" + in.Name, "OATS_INSTANCE=" + in.Name, "OATS_INSTANCE_HOME=" + in.home})
	// satchel finds tmux and bubblewrap by PATH, and the owner all else.
	for _, dir := range filepath.SplitList(os.Getenv("PATH") + ":" + sandbox.Getenv(program.Env, "PATH")) {
		if filepath.IsAbs(dir) && (in.Tree == "" || !strings.HasPrefix(dir+"/", in.Tree+"/")) {
			program.ReadOnly = append(program.ReadOnly, dir)
		}
	}
	program.Env = append(program.Env, "PATH="+filepath.Join(in.home, binDir)+":"+sandbox.Getenv(program.Env, "PATH"))
	for _, a := range p.Active {
		program.ReadOnly = append(program.ReadOnly, a.Dir)
	}
	return program
}

// hide keeps files from a program, and reports whether it could. It cannot if one is a link to a part of the work.
// Nor can Landlock: no file could then be made beside them, which is where a harness keeps its login and its sessions.
func (in instance) hide(program *sandbox.Program, files []string) (all bool) {
	all = true
	for _, file := range files {
		actual, absent := filepath.EvalSymlinks(file)
		if absent != nil {
			continue
		}
		if how, none := in.s.Sandbox.Mechanism(false); none == nil && how != "Landlock" && (actual == file || in.Tree == "" || !strings.HasPrefix(actual, in.Tree+"/")) {
			program.Hidden = append(program.Hidden, actual)
		} else {
			all = false
		}
	}
	return all
}
