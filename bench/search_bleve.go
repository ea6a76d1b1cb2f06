package main

import (
	"context"
	"strings"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/bleve/v2/index/scorch"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
	"github.com/toolcrib/toolcrib/internal/words"
)

// bleveSearch gives Bleve its best: BM25, and an index in memory, filled in one batch,
// that stores nothing but postings, with names split into words beforehand.
func bleveSearch(_ context.Context, tools []*toolcrib.Entry) (searchFunc, func() error, error) {
	field := bleve.NewTextFieldMapping()
	field.Analyzer = en.AnalyzerName
	field.Store = false
	field.IncludeTermVectors = false
	field.IncludeInAll = false
	field.DocValues = false
	mapping := bleve.NewIndexMapping()
	mapping.ScoringModel = "bm25"
	mapping.DefaultMapping = bleve.NewDocumentStaticMapping()
	mapping.DefaultMapping.AddFieldMappingsAt("text", field)
	index, err := bleve.NewUsing("", mapping, scorch.Name, scorch.Name, nil)
	if err != nil {
		return nil, nil, err
	}
	batch := index.NewBatch()
	for _, tool := range tools {
		if err := batch.Index(tool.Name, map[string]any{"text": bleveText(tool)}); err != nil {
			return nil, nil, err
		}
	}
	return func(ctx context.Context, text string, k int) ([]string, error) {
		query := bleve.NewMatchQuery(text)
		query.SetField("text")
		result, err := index.SearchInContext(ctx, bleve.NewSearchRequestOptions(query, k, 0, false))
		if err != nil {
			return nil, err
		}
		names := make([]string, len(result.Hits))
		for i, hit := range result.Hits {
			names[i] = hit.ID
		}
		return names, nil
	}, index.Close, index.Batch(batch)
}

func bleveText(tool *toolcrib.Entry) string {
	parts := append(words.All(tool.Name), tool.Description)
	root, _ := jsontree.Parse(tool.InputSchema)
	schema.Walk(root, func(_ string, s *jsontree.Value) {
		for _, property := range s.Get("properties").Fields() {
			parts = append(append(parts, words.All(property.Key)...), property.Value.Get("description").Str())
		}
	})
	return strings.Join(parts, " ")
}
