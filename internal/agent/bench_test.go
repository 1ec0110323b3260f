package agent

import (
	"fmt"
	"testing"
)

// BenchmarkTurn is what a definition adds to a turn: in a new process, and in one that has read it before.
func BenchmarkTurn(b *testing.B) {
	for _, skills := range []int{0, 10, 300} {
		files := map[string]string{}
		for i := range skills {
			files[fmt.Sprintf("skills/s%d/SKILL.md", i)] = validSkill
		}
		f := folderOf(b, files)
		for _, state := range []string{"cold", "warm"} {
			b.Run(fmt.Sprint(state, skills), func(b *testing.B) {
				for b.Loop() {
					if state == "cold" {
						f = &folder{memory: f.memory, dir: f.dir}
					}
					Introduce(f.read(false, everySkill).Skills)
				}
			})
		}
	}
}
