package e2e

import (
	"debug/buildinfo"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const module = "github.com/satchel/satchel"

// inCheckout runs a script at the repository's root, with the developer's variables and then env.
func inCheckout(script string, env ...string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = "..", append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestAReleaseArchiveInstallsAsTheGuideSays(t *testing.T) {
	t.Parallel()
	program(t, "shasum")
	g := newReader(newHome(t), "docs/install.md", "From an archive")
	dist, name := filepath.Join(g.home, "dist"), "satchel_1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH
	release := func(args string) (string, error) {
		return inCheckout(`RELEASE_CGO=$(go env CGO_ENABLED) scripts/release `+args, "OUT="+dist, "RELEASE_TRIMPATH=false")
	}
	if out, err := release("v1.2.3 " + runtime.GOOS + "/" + runtime.GOARCH); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for args, refusal := range map[string]string{"1.2": "give a version", "v1.2.3 windows": "not a platform", "v1.2.4": "is not empty"} {
		out, _ := release(args)
		contains(t, out, refusal)
	}

	// The program on this PATH is the one that the guide installs.
	g.env = append(g.env, "PATH="+g.home+"/.local/bin:/usr/bin:/bin")
	g.dir = dist
	g.means("satchel_VERSION_OS_ARCH", name)
	check := g.reach("shasum")
	g.shell("", check).exits(0, name+".tar.gz: OK")
	g.runs("satchel --version", "satchel version v1.2.3")
	g.typing("y\n", "satchel demo").exits(0, "Exchanges in the shop's own records: 1")
	absent(t, g.memory, g.keyFile)

	unpacked := os.DirFS(filepath.Join(dist, name))
	for _, file := range []string{"LICENSE", "docs/install.md", "examples/expenses/plugin.json", "licenses/go/LICENSE"} {
		must(fs.Stat(unpacked, file))
	}
	linked := must(buildinfo.ReadFile(filepath.Join(dist, name, "satchel"))).Deps
	equal(t, "it links libraries", len(linked) > 0, true)
	for _, m := range linked {
		if len(must(fs.Glob(unpacked, "licenses/"+m.Path+"@"+m.Version+"/[LlC][IiO][CcP]*"))) == 0 { // LICENSE or COPYING
			t.Errorf("the archive has no licence for %s", m.Path)
		}
	}

	archive := filepath.Join(dist, name+".tar.gz")
	data := must(os.ReadFile(archive))
	data[len(data)/2]++
	put(t, archive, string(data))
	g.shell("", check).exits(1, "FAILED")
}

func TestGoInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	if !*fullSize {
		t.Skip("it compiles everything again; -full-size runs it")
	}
	g := newReader(newHome(t), "docs/install.md", "With Go")
	host := t.TempDir()
	// Only git may fetch satchel, and only from that folder. Its libraries come from what this machine has downloaded.
	out, err := inCheckout(`git clone -q . "$HOST"; git -C "$HOST" tag v1.2.3; go env GOCACHE GOMODCACHE GOROOT`, "HOST="+host)
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	places := strings.Split(strings.TrimSpace(out), "\n")
	places = places[len(places)-3:]
	put(t, filepath.Join(g.home, ".gitconfig"), "[url \"file://"+host+"\"]\ninsteadOf = https://"+module+"\n")
	g.env = append(g.env, "PATH="+g.home+"/go/bin:"+places[2]+"/bin:/usr/bin:/bin", "GIT_ALLOW_PROTOCOL=file", "GOPRIVATE="+module, "GOTOOLCHAIN=local",
		"GOPROXY=file://"+places[1]+"/cache/download", "GOSUMDB=off", "GOCACHE="+places[0], "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0")
	install := g.begins("go install")
	<-install.ended // it may take longer than patience
	install.exits(0)
	g.shell("", "satchel --version").exits(0, "satchel version v1.2.3")
	g.shell("y\n", "satchel demo").exits(0, "Exchanges in the shop's own records: 1")
}
