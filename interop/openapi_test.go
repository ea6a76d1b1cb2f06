package interop

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
	"github.com/toolcrib/toolcrib/tools/openapi"
)

// recorder keeps the last request instead of sending it.
type recorder struct{ last *http.Request }

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.last = req
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody, Request: req}, nil
}

// TestRealDocuments calls every operation with its least input and with fuller
// ones, and has kin-openapi judge each request by the original document.
func TestRealDocuments(t *testing.T) {
	operations, requests := 0, 0
	for _, file := range slices.Concat(shareddata.Glob(t, "openapi/*.json"), shareddata.Glob(t, "openapi/*.yaml")) {
		doc, err := openapi3.NewLoader().LoadFromFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var sent recorder
		crib := cribtest.Open(t, openapi.New("api", file, &openapi.Options{BaseURL: "http://api.invalid", HTTPClient: &http.Client{Transport: &sent}})).Crib
		for _, tool := range crib.Tools(t.Context()) {
			operations++
			offered, _ := jsontree.Parse(tool.Offer.InputSchema)
			if faults := append(schema.Check(offered), schema.Unknown(offered)...); faults != nil {
				t.Errorf("%s: %v", tool.Name, faults)
			}
			for _, fullness := range []float64{0, 0.5, 1} {
				input := validInput(t, crib, tool, offered, fullness)
				if input == nil {
					continue
				}
				requests++
				if err := validate(doc, tool, sent.last); err != nil {
					t.Errorf("%s with %.300s: %.600v", tool.Name, input, err)
				}
			}
		}
	}
	t.Logf("%d operations, %d requests", operations, requests)
	if operations != 285 {
		t.Error("want 285 operations")
	}
}

// validInput draws inputs, ever smaller, until the tool takes one.
func validInput(t *testing.T, crib *toolcrib.Crib, tool *toolcrib.Entry, offered *jsontree.Value, fullness float64) []byte {
	var result toolcrib.Result
	for try := range 60 {
		g := generator{rand.New(rand.NewPCG(uint64(try), 1)), offered, fullness * float64(59-try) / 59}
		input := g.value(offered, 0).Bytes()
		var err error
		if result, err = crib.Dispatch(t.Context(), toolcrib.Call{Tool: tool.Name, Input: input}); err != nil {
			t.Fatal(err)
		} else if result.Err == nil {
			return input
		}
	}
	t.Errorf("%s: no valid input was found: %s", tool.Name, result.Text())
	return nil
}

func validate(doc *openapi3.T, tool *toolcrib.Entry, sent *http.Request) (err error) {
	method, path, _ := strings.Cut(tool.Description[strings.LastIndexByte(tool.Description, '\n')+1:], " ")
	var body []byte
	if sent.Body != nil {
		body, _ = io.ReadAll(sent.Body)
	}
	req := httptest.NewRequest(sent.Method, sent.URL.String(), bytes.NewReader(body))
	req.Header = sent.Header

	err = routers.ErrPathNotFound
	mux := http.NewServeMux()
	mux.HandleFunc(method+" "+path, func(_ http.ResponseWriter, r *http.Request) {
		params := map[string]string{}
		for _, m := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(path, -1) {
			params[m[1]] = r.PathValue(m[1])
		}
		item := doc.Paths.Value(path)
		for _, p := range item.GetOperation(method).Parameters {
			if s := p.Value.Schema.Value; p.Value.In == "query" && !p.Value.Required && listsAlternatives(s) {
				query := r.URL.Query()
				query.Del(p.Value.Name)
				r.URL.RawQuery = query.Encode()
			}
		}
		err = openapi3filter.ValidateRequest(r.Context(), &openapi3filter.RequestValidationInput{
			Request: r, PathParams: params,
			Route:   &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
			Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
		})
	})
	mux.ServeHTTP(httptest.NewRecorder(), req)
	return err
}

// listsAlternatives reports whether a schema mixes lists and oneOf, which
// kin-openapi cannot decode from a query.
func listsAlternatives(s *openapi3.Schema) bool {
	return s.Items != nil && len(s.Items.Value.OneOf) > 1 && s.Items.Value.OneOf[0].Value.Const != nil ||
		slices.ContainsFunc(s.OneOf, func(branch *openapi3.SchemaRef) bool { return branch.Value.Items != nil })
}

// A generator makes values that mostly fit a schema.
type generator struct {
	*rand.Rand
	root     *jsontree.Value
	fullness float64 // the chance of an optional property
}

func (g generator) value(s *jsontree.Value, depth int) *jsontree.Value {
	pick := func(list *jsontree.Value) *jsontree.Value { return list.Items[g.IntN(len(list.Items))] }
	if ref := s.Get("$ref").Str(); ref != "" {
		return g.value(jsontree.Finder{}.At(g.root, strings.TrimPrefix(ref, "#")), depth)
	}
	if c := s.Get("const"); c != nil {
		return c
	}
	if enum := s.Get("enum"); len(enum.Elems()) > 0 {
		return pick(enum)
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf"} {
		if list := s.Get(keyword); list != nil && s.Get("properties") == nil {
			return g.value(pick(list), depth)
		}
	}
	kind := s.Get("type")
	if kind.Is(jsontree.Array) {
		kind = kind.Items[0]
	}
	switch kind.Str() {
	case "object":
		return g.object(s, depth)
	case "array":
		list := jsontree.NewArray()
		for range max(bound(s, "minItems"), 1+g.IntN(2)) {
			list.Items = append(list.Items, g.value(s.Get("items"), depth+1))
		}
		return list
	case "integer", "number":
		return jsontree.NewNumber(strconv.Itoa(max(bound(s, "minimum"), 1)))
	case "boolean":
		return jsontree.NewBool(g.IntN(2) == 0)
	case "null":
		return jsontree.NewNull()
	}
	return jsontree.NewString(g.text(s))
}

func (g generator) object(s *jsontree.Value, depth int) *jsontree.Value {
	object := jsontree.NewObject()
	for _, p := range s.Get("properties").Fields() {
		if slices.ContainsFunc(s.Get("required").Elems(), jsontree.NewString(p.Key).Equal) || g.Float64()*float64(1+depth*depth) < g.fullness {
			object.Set(p.Key, g.value(p.Value, depth+1))
		}
	}
	return object
}

func (g generator) text(s *jsontree.Value) string {
	switch format := s.Get("format").Str(); {
	case s.Get("contentEncoding") != nil:
		return "aGVsbG8="
	case format == "date-time":
		return "2026-01-31T09:30:00Z"
	case format == "date":
		return "2026-01-31"
	case format == "uuid":
		return "123e4567-e89b-12d3-a456-426614174000"
	case format == "uri":
		return "https://example.com/a"
	case s.Get("pattern") != nil:
		return strconv.Itoa(1000 + g.IntN(9000))
	}
	return "a &é" + strings.Repeat("x", bound(s, "minLength")) + strconv.Itoa(g.IntN(99))
}

func bound(s *jsontree.Value, keyword string) int {
	n, _ := strconv.Atoi(string(s.Get(keyword).Bytes()))
	return n
}
