package pap

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"unicode/utf8"
)

// TaskCoverage is the answer of tasks.endpoint (9).
type TaskCoverage struct {
	Excluded []ExcludedTask    `json:"excluded_tasks,omitempty"`
	Skills   *SkillIndex       `json:"skill_index,omitzero"`
	Feedback *FeedbackEndpoint `json:"feedback,omitzero"`
}

// ExcludedTask is one that the company chose not to offer (9.1).
type ExcludedTask struct {
	Task        string       `json:"task"`
	Alternative *Alternative `json:"alternative,omitzero"`
}

// Alternative is another way to do a task (9.2). It has at least one of its fields.
type Alternative struct {
	Instructions string      `json:"instructions,omitzero"`
	References   []Reference `json:"references,omitempty"`
}

// ReferenceWeb is the type of a Reference to a page.
const ReferenceWeb = "web"

// Reference says where a task can be done.
type Reference struct {
	// Type is TypeOpenAPI (with OperationID), TypeMCP (with Tool) or ReferenceWeb.
	Type        string `json:"type"`
	URL         string `json:"url"`
	OperationID string `json:"operation_id,omitzero"`
	Tool        string `json:"tool,omitzero"`
}

// FeedbackEndpoint says where Feedback goes.
type FeedbackEndpoint struct {
	Endpoint string `json:"endpoint"`
}

// Feedback reports a task that could not be done (9.3). It describes the task, not the user.
type Feedback struct {
	Task        string `json:"task"`
	Description string `json:"description"`
}

// Validate checks the report's lengths.
func (f Feedback) Validate() error {
	switch {
	case strings.TrimSpace(f.Task) == "" || utf8.RuneCountInString(f.Task) > 200:
		return errors.New("feedback needs a task of 1 to 200 characters")
	case strings.TrimSpace(f.Description) == "" || utf8.RuneCountInString(f.Description) > 2000:
		return errors.New("feedback needs a description of 1 to 2,000 characters")
	}
	return nil
}

// SkillSchema names the one format of SkillIndex that 9.4 uses. It is not fetched.
const SkillSchema = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"

// The types of Skill: one SKILL.md, or a .tar.gz or .zip with that at its root.
const (
	SkillMarkdown = "skill-md"
	SkillArchive  = "archive"
)

// SkillIndex lists the skills that a company publishes (9.4).
type SkillIndex struct {
	Schema string  `json:"$schema"`
	Skills []Skill `json:"skills"`
}

// Skill is an entry of the index.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Type        string `json:"type"`
	// URL may be relative to tasks.endpoint.
	URL    string `json:"url"`
	Digest string `json:"digest"`
}

// SkillDigest returns an artifact's Skill.Digest.
func SkillDigest(artifact []byte) string {
	sum := sha256.Sum256(artifact)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// Validate checks an entry of the index, whose name is then safe as that of a directory.
func (s Skill) Validate() error {
	digest, ok := strings.CutPrefix(s.Digest, "sha256:")
	switch {
	case !spelledWith(s.Name, "abcdefghijklmnopqrstuvwxyz0123456789-", 64) || strings.Contains("-"+s.Name+"-", "--"):
		return errors.New("a skill's name is up to 64 lower-case letters and digits, with single hyphens between them")
	case s.Type != SkillMarkdown && s.Type != SkillArchive:
		return errors.New("a skill's type is skill-md or archive")
	case s.Description == "" || utf8.RuneCountInString(s.Description) > 1024 || s.URL == "":
		return errors.New("a skill needs a url, and a description of up to 1,024 characters")
	case !ok || len(digest) != 64 || !spelledWith(digest, "0123456789abcdef", 64):
		return errors.New("a skill's digest is sha256: and 64 lower-case hex digits")
	}
	return nil
}
