package search_test

import (
	"context"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/searchtool"
	"github.com/toolcrib/toolcrib/internal/testkit/searchdata"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
	"github.com/toolcrib/toolcrib/search"
)

func quality(t *testing.T, tools []*toolcrib.Entry, queries []searchdata.Query) float64 {
	t.Helper()
	r := search.New()
	score, err := searchdata.NDCG(t.Context(), queries, func(ctx context.Context, query string, k int) ([]string, error) {
		found, err := r.Rank(ctx, query, tools, k)
		return namesOf(found), err
	})
	if err != nil {
		t.Fatal(err)
	}
	return score
}

func TestPublicSets(t *testing.T) {
	shareddata.Glob(t, "search/*/tools.json")
	mean := 0.0
	for _, set := range searchdata.Sets {
		tools, queries, err := searchdata.Set(set)
		if err != nil {
			t.Fatal(err)
		}
		score := quality(t, tools, queries)
		t.Logf("%s: nDCG@10 %.1f", set, score)
		mean += score / float64(len(searchdata.Sets))
	}
	if mean < 79 {
		t.Errorf("mean nDCG@10 is %.1f, want at least 79", mean)
	}
}

// The queries in testdata are short, as a model writes them, and model-labelled.
func TestShortQueriesOnRealServers(t *testing.T) {
	shareddata.Glob(t, "servers/*.json")
	tools, err := searchdata.Servers()
	if err != nil {
		t.Fatal(err)
	}
	queries, err := searchdata.Queries("testdata/servers.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	score := quality(t, tools, queries)
	t.Logf("nDCG@10 %.1f", score)
	if score < 85 {
		t.Errorf("nDCG@10 is %.1f, want at least 85", score)
	}

	size := func(tools []*toolcrib.Entry) (n int) {
		for _, tool := range tools {
			n += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
		}
		return n
	}
	r, described, most := search.New(), len(searchtool.Describe(tools)), 0
	for _, q := range queries {
		found, err := searchtool.Input{Query: q.Query}.Find(t.Context(), r, tools)
		if err != nil {
			t.Fatal(err)
		}
		most = max(most, described+size(found))
	}
	share := 100 * float64(most) / float64(size(tools))
	t.Logf("five results are at most %.1f%% of the definitions", share)
	if share > 3 {
		t.Errorf("five results are up to %.1f%% of the definitions, want at most 3%%", share)
	}
	for _, tool := range tools {
		if got := rank(t, r, tool.Name, tools, 1); len(got) != 1 || got[0] != tool.Name {
			t.Errorf("the name %s finds %q", tool.Name, got)
		}
	}
}

func BenchmarkRank(b *testing.B) {
	shareddata.Glob(b, "search/seal-tools/tools.json")
	tools, queries, err := searchdata.Set("seal-tools")
	if err != nil {
		b.Fatal(err)
	}
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			rank(b, search.New(), "weather", tools, 10)
		}
	})
	b.Run("query", func(b *testing.B) {
		r := search.New()
		rank(b, r, "weather", tools, 10)
		for i := 0; b.Loop(); i++ {
			rank(b, r, queries[i%len(queries)].Query, tools, 10)
		}
	})
}
