package tool

import (
	"fmt"
	"regexp/syntax"
)

// maxPatterns bounds a schema's patterns as they are compiled, with each repeat such as {1,1000} written out.
const maxPatterns = 250_000

// ValidPattern reports whether Go has the syntax of a pattern. It does not write its repeats out.
func ValidPattern(pattern string) bool {
	_, err := syntax.Parse(pattern, syntax.Perl)
	return err == nil
}

func checkPatterns(root any) error {
	size := 0
	add := func(pattern string) {
		if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil { // Resolve refuses any other
			size += writtenOut(parsed)
		}
	}
	eachObject(root, func(node map[string]any) {
		if pattern, ok := node["pattern"].(string); ok {
			add(pattern)
		}
		for pattern := range members(node["patternProperties"]) {
			add(pattern)
		}
	})
	if size > maxPatterns {
		return fmt.Errorf("its patterns, with their repeats written out, are over the limit of %d characters", maxPatterns)
	}
	return nil
}

func writtenOut(pattern *syntax.Regexp) (size int) {
	if pattern.Op == syntax.OpLiteral {
		return len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		size += writtenOut(part)
	}
	if pattern.Op == syntax.OpRepeat {
		size *= max(pattern.Min, pattern.Max, 1)
	}
	return max(size, 1)
}
