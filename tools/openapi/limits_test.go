package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/tools/openapi"
)

// A service delivers its document, and keeps the last of the other requests.
type service struct {
	document string
	recorder
}

func (s *service) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host == "document.invalid" {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(s.document)), Request: req}, nil
	}
	return s.recorder.RoundTrip(req)
}

func (s *service) list(t *testing.T, baseURL string) (toolcrib.Listing, error) {
	return openapi.New("api", "http://document.invalid/api", &openapi.Options{BaseURL: baseURL, HTTPClient: &http.Client{Transport: s}}).List(t.Context())
}

// repeated joins n copies of text, with % as the copy's number and @ as the next.
func repeated(n int, text string) string {
	copies := make([]string, n)
	for i := range copies {
		copies[i] = strings.NewReplacer("%", fmt.Sprint(i), "@", fmt.Sprint(i+1)).Replace(text)
	}
	return strings.Join(copies, ",")
}

func TestSmallDocumentsThatStandForVastOnes(t *testing.T) {
	post := func(schema string) string {
		return `{"post":{"requestBody":{"content":{"application/json":{"schema":` + schema + `}}}}}`
	}
	const first = `{"$ref":"#/s0"}`
	long := `"description":"` + strings.Repeat("x", 1<<20) + `"`
	for name, c := range map[string]struct{ paths, rest, want string }{
		"doubling properties": {`"/":` + post(first), repeated(60, `"s%":{"properties":{"a":{"$ref":"#/s@"},"b":{"$ref":"#/s@"}}}`) + `,"s60":{}`, "1 tools"},
		"doubling allOf":      {`"/":` + post(first), repeated(60, `"s%":{"allOf":[{"$ref":"#/s@"},{"$ref":"#/s@"}]}`) + `,"s60":{}`, "1 tools"},
		"doubling variables":  {`"/":{"get":{}}`, `"servers":[{"url":"/{v0}","variables":{` + repeated(60, `"v%":{"default":"{v@}{v@}"}`) + `}}]`, "more than 8192 bytes"},
		"one large schema":    {`"/":` + post(`{"properties":{`+repeated(2000, `"p%":`+first)+`}}`), `"s0":{"type":"string",` + long + `}`, "1 tools"},
		"copied within":       {`"/":` + post(`{"properties":{"a":{}},"required":[`+repeated(2000, `"p%"`)+`],"additionalProperties":{`+long+`}}`), `"s0":{}`, "more than 8 MiB"},
		"copied, then broken": {repeated(100, `"/%":`+post(first)), `"s0":{"items":{"$ref":"#/none"},` + long + `}`, "more than 64 MiB"},
		"shared tags":         {repeated(3000, `"/%":`+first), `"s0":{"get":{"tags":[` + repeated(10_000, `"t"`) + `]}}`, "20 million parts"},
		"most parameters":     {`"/":{"get":{"parameters":[` + repeated(2000, `{"name":"p%","in":"query"}`) + `]}}`, `"s0":{}`, "1 tools"},
		"too many parameters": {`"/":{"get":{"parameters":[` + repeated(20_000, `{"name":"p%","in":"query"}`) + `]}}`, `"s0":{}`, "the limit is 2000"},
	} {
		s := service{document: `{"openapi":"3.1.0","paths":{` + c.paths + `},` + c.rest + `}`}
		listing, err := s.list(t, "")
		if got := fmt.Sprint(len(listing.Tools), " tools ", err, listing.Problems); !strings.Contains(got, c.want) {
			t.Errorf("%s: %.300s; want %s", name, got, c.want)
		}
		if len(listing.Tools) > 0 && len(listing.Tools[0].InputSchema) > 2*len(s.document) {
			t.Errorf("%s: the schema has %d bytes", name, len(listing.Tools[0].InputSchema))
		}
	}
}

// FuzzLoad checks that any document is refused or gives distinct tools, whose calls stay under the base URL.
func FuzzLoad(f *testing.F) {
	const head = "openapi: 3.0.3\ncomponents: {" + pet + "}\npaths: "
	f.Add(head+`{"/{id}": {parameters: [{name: id, in: path, style: matrix}], post: {requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}}}}`, `{"id":[1],"name":"n"}`)
	f.Add(head+`{"/a?x=1": {get: {operationId: a, parameters: [{name: o, in: query, style: deepObject}, {name: h, in: header, schema: {default: v}}]}, put: {operationId: a}}}`, `{"o":{"k":1}}`)
	f.Add(`{"openapi":"3.1","paths":{"/{a}.{b}":{"$ref":"#/p"}},"p":{"put":{"requestBody":{"content":{"multipart/form-data":{"schema":{"properties":{"f":{"format":"binary"}}}}}}}}}`, `{"a":"x","b":"y","f":"aGk="}`)
	f.Fuzz(func(t *testing.T, document, input string) {
		s := service{document: document}
		listing, err := s.list(t, "http://api.invalid/v1")
		if v, _ := jsontree.Parse([]byte(input)); err != nil || !v.Is(jsontree.Object) {
			return
		}
		names := map[string]bool{}
		for _, tool := range listing.Tools {
			if _, err := jsontree.Parse(tool.InputSchema); names[tool.Name] || err != nil && len(tool.InputSchema) < jsontree.MaxDepth {
				t.Errorf("%s is repeated, or its schema is no JSON: %v", tool.Name, err)
			}
			names[tool.Name], s.last = true, nil
			_, _ = tool.Handler(t.Context(), &toolcrib.Call{Input: []byte(input)})
			if s.last != nil && (s.last.Host != "api.invalid" || !strings.HasPrefix(s.last.URL.ResolveReference(s.last.URL).EscapedPath(), "/v1/")) {
				t.Errorf("%s went to %s", tool.Name, s.last.URL)
			}
		}
	})
}
