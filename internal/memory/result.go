package memory

import (
	"path"
	"strings"

	"github.com/satchel/satchel/internal/id"
)

// NewResult returns a path, in an agent's work directory, for a conversation's long tool result.
func NewResult(workDir, conversationID string) (Path, error) {
	return ParsePath(workDir + "/results/" + id.New("result") + "_" + conversationID + ".txt")
}

// ResultOf reports whether a clean path is that of a long tool result, and whose it is if its name says.
func ResultOf(name string) (conversationID string, isResult bool) {
	name = Fold(name)
	if isResult, _ = path.Match("agents/*/work/results/result_*.txt", name); !isResult { // the pattern is valid
		return "", false
	}
	resultID, rest, _ := strings.Cut(strings.TrimSuffix(path.Base(name), ".txt"), "_conv_")
	return ConversationOf("conv_" + rest), id.Valid("result", resultID)
}
