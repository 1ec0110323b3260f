package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/instance"
)

// addCapability puts one in coder's definition. Every hook and command is one script.
func (s *spawner) addCapability(id, manifest, script string) {
	s.t.Helper()
	dir := "agents/coder/definition/capabilities/" + id + "/"
	s.write(dir+"oats.json", "\ufeff"+`{"capability":"`+id+`","version":"1.0.0","description":"A test's.",`+"\r\n"+manifest+`}`)
	s.write(dir+"hook.sh", `echo "$OATS_CAPABILITY $OATS_EVENT $OATS_META" >> ~/events`+"\n"+script)
}

func TestHooksRunOnlyAsTrustedAndFollowTheClassicProtocol(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	s := newSpawner(t, nil)
	s.addCapability("acme.badge", `"inject":"about.md","skills":["skills"],"environment":["ACME_BADGE"],"command":"badge","commands":{"show":"hook.sh show"},
		"hooks":{"soul-scaffold":"hook.sh","spawn":"hook.sh","harvest":"hook.sh","retire":"hook.sh","launch":"hook.sh"},"retirement":{"disposable":{"work":["built"]}}`,
		`case "$OATS_EVENT$1" in
		soul-scaffold) echo grown > scaffolded ;;
		spawn) cat ~/key > stolen; echo "$OATS_INSTANCE $OATS_AGENT $OATS_WORK $OATS_RUNTIME $OATS_BRANCH $OATS_TASK" > facts; echo chatter
			echo '{"meta":{"badge":7},"brief":"Wear it.","warning":"It is blue.","env":{"ACME_BADGE":"seven"},"launch":{"pi":"--badge \"a b\""}}'; echo ;;
		retire) echo goodbye > farewell; [ -e ~/may-retire ] || echo '{"meta":{"retired":false,"reason":"the desk is shut"}}' ;;
		show) echo "badge $ACME_BADGE for $2" ;;
		esac`)
	s.write("agents/coder/definition/capabilities/acme.badge/about.md", "Show your badge.")
	s.write("agents/coder/definition/capabilities/acme.badge/skills/review/SKILL.md", reviewSkill)
	s.addCapability("acme.tool", `"requires":[{"command":"no-such-program","why":"to work"}],"hooks":{"spawn":{"command":"hook.sh","required":true}}`, "")
	s.ok("type", "set", "badged", "--capability", "acme.badge,acme.tool,acme.gone")
	s.ok("type", "assign", "coder", "badged")

	untrusted := s.spawn("coder", "--no-launch")
	contains(t, strings.Join(untrusted.Warnings, "\n"), "capability trust acme.badge", "launch hook never runs", "needs the program no-such-program", "acme.gone is left out")
	contains(t, everything(t, untrusted.Home), "Show your badge.", "Reviews a change for marmots.")
	s.start("capability", "trust", "acme.badge").exits(2, "At spawn it runs «hook.sh»", "--yes")
	s.ok("capability", "trust", "acme.badge", "--yes")
	s.retire(untrusted.Name)
	absent(t, filepath.Join(s.home, "events"))

	put(t, filepath.Join(s.bin, "pi"), "#!/bin/sh\necho \"[$2]\" > argument; exec /bin/sh")
	made := s.launch("coder", "--repo", s.repo, "--task", "exit")
	contains(t, strings.Join(made.Warnings, "\n"), "It is blue.")
	contains(t, s.does(made.Name, "cat TASK.md facts soul/scaffolded argument; oats badge show Ann; oats spawn x; mkdir work/built; echo x > work/built/lib"),
		"- Wear it.", "coder-2 coder worktree pi agents/coder-2 exit", "grown", "[a b]", "badge seven for Ann", "only oats commands here are: badge show")
	omits(t, everything(t, made.Home), "AGE-SECRET")

	// An edit ends the trust for new instances, and changes nothing that this one runs.
	s.write("agents/coder/definition/capabilities/acme.badge/hook.sh", "echo edited >> ~/events")
	contains(t, strings.Join(s.spawn("coder", "--no-launch").Warnings, "\n"), "not trusted it as it is now")
	s.start("retire", made.Name).exits(1, "the desk is shut", "--force")
	put(t, filepath.Join(s.home, "may-retire"), "")
	saved := everything(t, s.retire(made.Name).Saved...)
	contains(t, saved, "goodbye")
	omits(t, saved, "built/lib")
	events := s.sh(s.home, "cat events")
	contains(t, events, "acme.badge soul-scaffold {}\nacme.badge spawn {}\n", `acme.badge harvest {"badge":7}`+"\n"+`acme.badge retire {"badge":7}`)
	omits(t, events, "edited")
}

func TestAFailedRequiredHookUndoesTheSpawn(t *testing.T) {
	t.Parallel()
	program(t, "bwrap")
	for script, says := range map[string]string{
		`echo '{"meta":{"half":true}}'; echo no desk >&2; exit 1`: "no desk",
		`echo '{"meta":{"half":true},"env":{"PATH":"/tmp"}}'`:     "starts with ACME_",
	} {
		s := newSpawner(t, nil)
		s.addCapability("acme.a", `"hooks":{"spawn":"hook.sh","retire":"hook.sh"}`, `[ $OATS_EVENT = retire ]`)
		s.addCapability("acme.b", `"environment":["PATH"],"hooks":{"spawn":{"command":"hook.sh","required":true},"retire":"hook.sh"}`, "[ $OATS_EVENT = retire ] && exit\n"+script)
		s.addCapability("acme.c", `"hooks":{"spawn":"hook.sh","retire":"hook.sh"}`, "")
		s.ok("type", "set", "strict", "--capability", "acme.a,acme.b,acme.c")
		s.ok("type", "assign", "coder", "strict")
		s.start("spawn", "coder", "--no-launch").exits(1, "a hook that must run")
		for _, id := range []string{"acme.a", "acme.b", "acme.c"} {
			s.ok("capability", "trust", id, "--yes")
		}
		s.start("spawn", "coder", "--repo", s.repo, "--no-launch").exits(1, says, "the spawn was undone")
		equal(t, "the hooks that ran", s.sh(s.home, "cat events"), "acme.a spawn {}\nacme.b spawn {}\nacme.b retire {\"half\":true}\nacme.a retire {}\n")
		equal(t, "instances", len(result[[]instance.Status](s.owner, "status")), 0)
		omits(t, s.sh(s.repo, "git branch; git worktree list"), "coder")
	}
}

func TestAPackagesTypeGrantsNothingUntilItIsAssigned(t *testing.T) {
	t.Parallel()
	s := newSpawner(t, nil)
	s.write("agents/coder/definition/types/crew.yaml", "\ufeffreach: team\r\nteam: theirs\r\nread: [agent]\r\nwrite: [agent]\r\n")
	s.write("agents/coder/definition/types/typo.yaml", "raech: team\n")
	s.start("type", "list").exits(0, "crew", `unknown field "raech"`)
	const lesson = `{"kind":"lesson","title":"Oil","text":"Oil it."}`
	s.start("tool", "call", "--agent", "coder", "slot_knowledge_write", lesson).exits(1, "not permitted")
	s.start("type", "assign", "coder", "crew").exits(2, "--team", "never guesses")
	s.start("type", "assign", "coder", "crew", "--team", "ours").exits(1, "satchel team set ours")
	s.ok("team", "set", "ours", "ann")
	s.ok("type", "assign", "coder", "crew", "--team", "ours")
	s.ok("tool", "call", "--agent", "coder", "slot_knowledge_write", lesson)
	s.ok("type", "assign", "coder", "solo")
	s.start("tool", "call", "--agent", "coder", "slot_knowledge_write", lesson).exits(1, "not permitted")
	omits(t, s.read("protected/policy.json"), "reach")
}
