package httptool_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/httptool"
)

func ExampleNew() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "asked for ", r.RequestURI) }))
	defer api.Close()

	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, httptool.New(toolcrib.Tool{
		Name:        "get_order",
		Description: "Looks up one order by id.",
		Effect:      toolcrib.Read,
		InputSchema: []byte(`{"type":"object","properties":{"order_id":{"type":"string"}},"required":["order_id"]}`),
	}, httptool.Request{URL: api.URL + "/orders/{order_id}"}))
	if err != nil {
		log.Panic(err)
	}
	defer crib.Close()

	result, _ := crib.Dispatch(ctx, toolcrib.Call{Tool: "get_order", Input: []byte(`{"order_id":"ord 1?"}`)})
	fmt.Println(result.Text())
	// Output: asked for /orders/ord%201%3F
}

var tool = toolcrib.Tool{Name: "t", InputSchema: []byte(`{"type":"object","properties":{"a":{},"b":{}}}`)}

type values = map[string]string

func TestRequests(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.RequestURI, r.Header.Get("X-A"), r.Header.Get("Cookie"), string(body))), " "))
	}))
	defer echo.Close()
	form, xml := values{"content-type": "application/x-www-form-urlencoded"}, values{"Content-Type": "text/xml"}

	for _, c := range []struct {
		req         httptool.Request
		input, want string
	}{
		{httptool.Request{URL: "/é x/{a}.json"}, `{"a":"x/y?z#%2e{b}"}`, `GET /%C3%A9%20x/x%2Fy%3Fz%23%252e%7Bb%7D.json`},
		{httptool.Request{URL: "/o/{a}"}, `{"a":9007199254740993,"b":[1,"&"],"admin":true}`, `GET /o/9007199254740993?b=1&b=%26`},
		{httptool.Request{URL: "/?v=1,2&q=is%3Aopen+{a}&n={b}"}, `{"a":"x&v=2"}`, `GET /?v=1,2&q=is%3Aopen%20x%26v%3D2`},
		{httptool.Request{URL: "/?a=fixed"}, `{"a":"other"}`, `GET /?a=fixed`},
		{httptool.Request{Query: values{"f": "state:{a}", "n": "{b}"}}, `{"b":false}`, `GET /?n=false`},
		{httptool.Request{Headers: values{"x-a": "v {a}", "Cookie": "c={b}"}}, `{"a":[1,2],"b":"x; d=1"}`, `GET / v 1,2 c=x%3B%20d%3D1`},
		{httptool.Request{Method: "put", URL: "/{a}"}, `{"a":1,"b":{"c":null},"admin":true}`, `PUT /1 {"b":{"c":null}}`},
		{httptool.Request{Body: `{"n":"{a}","s":["<{a}>","{b}"],"gone":"{b}","k":1.0}`}, `{"a":5}`, `POST / {"n":5,"s":["<5>"],"k":1.0}`},
		{httptool.Request{Body: `{"s":"say {a}","cleared":"{b}"}`}, `{"a":"\",\"x\":\"","b":null}`, `POST / {"s":"say \",\"x\":\"","cleared":null}`},
		{httptool.Request{Body: `{a}`}, `{"a":[1]}`, `POST / [1]`},
		{httptool.Request{Body: `{"x":"{a}"}`, Headers: form}, `{"a":["&",2]}`, `POST / x=%26&x=2`},
		{httptool.Request{Body: `x={a}&y=1`, Headers: form}, `{"a":"&y=2"}`, `POST / x=%26y%3D2&y=1`},
		{httptool.Request{Body: `<n>{a}</n>`, Headers: xml}, `{"a":"</n>"}`, `POST / <n>&lt;/n&gt;</n>`},

		{httptool.Request{URL: "/o/{a}"}, `{"a":".."}`, `invalid_input: a: it goes into a URL's path`},
		{httptool.Request{URL: "/o/{a}"}, `{"a":"../admin"}`, `invalid_input: a:`},
		{httptool.Request{URL: "/o/{a}"}, `{"a":"/"}`, `invalid_input: a:`},
		{httptool.Request{URL: "/o/{a}"}, `{"a":""}`, `invalid_input: a:`},
		{httptool.Request{URL: "/o/{a}{b}"}, `{"a":".","b":"."}`, `invalid_input: a, b:`},
		{httptool.Request{URL: "/o/{a}"}, `{}`, `invalid_input: a is missing`},
		{httptool.Request{Query: values{"q": "{a} {b}"}}, `{"a":1}`, `invalid_input: b is missing`},
		{httptool.Request{Headers: values{"X-A": "{a}"}}, `{"a":"x\r\nX-B: y"}`, `invalid_input: a: the header X-A cannot`},
	} {
		c.req.URL = echo.URL + c.req.URL
		crib, err := toolcrib.New(t.Context(), nil, httptool.New(tool, c.req))
		if err != nil {
			t.Fatal(err)
		}
		result, err := crib.Dispatch(t.Context(), toolcrib.Call{Tool: "t", Input: []byte(c.input)})
		if got := result.Text(); got != c.want && (result.Err == nil || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%+v with %s:\n got %s, %v\nwant %s", c.req, c.input, got, err, c.want)
		}
		crib.Close()
	}
}

func TestMistakesFailAtRegistration(t *testing.T) {
	const base = "https://api.example.com"
	for want, req := range map[string]httptool.Request{
		"url: {c} is not a property":     {URL: base + "/{c}"},
		"not in the scheme or host":      {URL: base + "{a}"},
		"must start with http":           {URL: "/orders"},
		"not in its name":                {URL: base + "?{a}=1"},
		"query: {c}":                     {URL: base, Query: values{"q": "{c}"}},
		"Host cannot come from":          {URL: base, Headers: values{"Host": "{a}"}},
		`"{a}" is not a header name`:     {URL: base, Headers: values{"{a}": "x"}},
		"body: {c}":                      {URL: base, Body: `{"x":["{c}"]}`},
		"quote each placeholder":         {URL: base, Body: `{"x":{a}}`},
		`method: "FETCH" is not one of `: {URL: base, Method: "FETCH"},
	} {
		_, err := httptool.New(tool, req).List(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), `tool "t"`) {
			t.Errorf("%+v: %v; want %q", req, err, want)
		}
	}
}

func TestCredentialsAreMasked(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.RequestURI+" "+r.Header.Get("Authorization"), http.StatusForbidden)
	}))
	defer echo.Close()
	crib, err := toolcrib.New(t.Context(), nil, httptool.New(tool, httptool.Request{
		URL: echo.URL, Query: values{"api_key": "hunter2/hunter2"}, Headers: values{"Authorization": "Bearer hunter2-token"},
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	if r, _ := crib.Dispatch(t.Context(), toolcrib.Call{Tool: "t"}); !strings.Contains(r.Text(), "Bearer") || strings.Contains(r.Text(), "hunter2") {
		t.Error(r.Text())
	}
}
