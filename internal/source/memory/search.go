package memory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/search"
	"github.com/satchel/satchel/internal/tool"
)

// defaultHits is few enough to fit in a small model's context.
const defaultHits = 8

type searchArguments struct {
	Query string `json:"query"`
	Path  string `json:"path"`
	Type  string `json:"type"`
	Limit int    `json:"limit"`
}

type found struct {
	Results []search.Hit `json:"results"`
	// Unsearched counts the files that could not be read. Their names stay out, as they have origins too.
	Unsearched int `json:"unsearched_files,omitzero"`
	// WordsOnly says that the embedding model failed.
	WordsOnly bool `json:"words_only,omitzero"`
}

// searchTool needs no permission of its own, since each result needs that of reading it.
func searchTool(index *search.Index, elsewhere Elsewhere) *tool.Tool {
	return &tool.Tool{
		Name: "memory_search", Description: "Find passages in files and past conversations. Ask in plain words.",
		Parameters: jsontext.Value(`{"type":"object","properties":{"query":{"type":"string"},"path":{"type":"string"},"type":{"type":"string","enum":["content","filename"]},"limit":{"type":"integer"}},"required":["query"],"additionalProperties":false}`),
		Effect:     tool.Read, Core: true, Needs: tool.NeedsNothing,
		Run: tool.Typed(func(ctx context.Context, call tool.Call, args searchArguments) (tool.Result, error) {
			query := search.Query{
				Text: args.Query, Under: args.Path, Names: args.Type == "filename", Limit: cmp.Or(args.Limit, defaultHits), Asking: call.ConversationID,
				MayRead: func(path, agent string) bool {
					if strings.HasPrefix(path, "conversations/") {
						// Work that was handed on may read only what its callers may too.
						return agent == call.ActorName && len(call.Callers) == 0 || call.Allowed("system:conversations", "read")
					}
					return call.Allowed(resource(path), "read")
				},
			}
			results, err := index.Search(ctx, query)
			apart := func(hit search.Hit) bool { return own(hit.Path) && elsewhere(call, hit.Origins) }
			if limit := query.Limit; err == nil && slices.ContainsFunc(results.Hits, apart) {
				query.Limit = search.MaxLimit // to fill their places
				results, err = index.Search(ctx, query)
				results.Hits = slices.DeleteFunc(results.Hits, apart)
				results.Hits = results.Hits[:min(len(results.Hits), limit)]
			}
			if err != nil {
				return tool.Result{}, err
			}
			result, err := tool.Of(found{Results: results.Hits, Unsearched: len(results.Unread), WordsOnly: results.Unembedded != nil})
			for _, hit := range results.Hits {
				result.Origins = result.Origins.With(hit.Origins...)
			}
			return result, err
		}),
	}
}
