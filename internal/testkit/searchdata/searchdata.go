// Package searchdata reads the data sets on which tests and benchmarks measure
// tool search, and scores a ranking.
package searchdata

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

// Sets names the public sets of tools and queries.
var Sets = []string{"metatool", "bfcl", "seal-tools"}

// A Query is a request with the tools that answer it.
type Query struct {
	Query    string   `json:"query"`
	Relevant []string `json:"relevant"`
}

// Set reads one of [Sets].
func Set(name string) ([]*toolcrib.Entry, []Query, error) {
	var list []struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Schema      json.RawMessage `json:"input_schema"`
	}
	if err := decode(shareddata.Path("search", name, "tools.json"), &list); err != nil {
		return nil, nil, err
	}
	var tools []*toolcrib.Entry
	for _, t := range list {
		tools = append(tools, &toolcrib.Entry{Tool: toolcrib.Tool{
			Name:        t.Name,
			Description: t.Description,
			InputSchema: t.Schema,
		}})
	}
	queries, err := Queries(shareddata.Path("search", name, "queries.jsonl"))
	return tools, queries, err
}

// Queries reads a file with a [Query] on each line.
func Queries(path string) ([]Query, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var queries []Query
	for line := range bytes.Lines(data) {
		var q Query
		if err := json.Unmarshal(line, &q); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(queries)+1, err)
		}
		queries = append(queries, q)
	}
	return queries, nil
}

// Servers returns the tools of the real MCP servers, each prefixed with its
// file's name as if it were mounted.
func Servers() ([]*toolcrib.Entry, error) {
	files, err := filepath.Glob(shareddata.Path("servers", "*.json"))
	if err != nil || len(files) == 0 {
		return nil, fmt.Errorf("no tool lists in %s", shareddata.Path("servers"))
	}
	var tools []*toolcrib.Entry
	for _, file := range files {
		var list struct {
			Tools []struct {
				Name, Description string
				InputSchema       json.RawMessage
			}
		}
		if err := decode(file, &list); err != nil {
			return nil, err
		}
		service := strings.TrimSuffix(filepath.Base(file), ".json")
		for _, t := range list.Tools {
			var schema bytes.Buffer
			if err := json.Compact(&schema, t.InputSchema); err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			tools = append(tools, &toolcrib.Entry{Tool: toolcrib.Tool{
				Name:        service + "_" + t.Name,
				Description: t.Description,
				InputSchema: schema.Bytes(),
				Service:     service,
			}})
		}
	}
	return tools, nil
}

func decode[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// A RankFunc returns the names of the best k tools for a query.
type RankFunc = func(ctx context.Context, query string, k int) ([]string, error)

// NDCG returns the mean nDCG@10 of rank over queries, in percent.
func NDCG(ctx context.Context, queries []Query, rank RankFunc) (float64, error) {
	const k = 10
	total := 0.0
	for _, q := range queries {
		names, err := rank(ctx, q.Query, k)
		if err != nil {
			return 0, err
		}
		got := 0.0
		ideal := 0.0
		for i := range k {
			gain := 1 / math.Log2(float64(i+2))
			if i < len(names) && slices.Contains(q.Relevant, names[i]) {
				got += gain
			}
			if i < len(q.Relevant) {
				ideal += gain
			}
		}
		total += got / ideal
	}
	return 100 * total / float64(len(queries)), nil
}
