package search_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/search"
)

func entries(tools ...toolcrib.Tool) []*toolcrib.Entry {
	all := make([]*toolcrib.Entry, len(tools))
	for i, tool := range tools {
		all[i] = &toolcrib.Entry{Tool: tool}
	}
	return all
}

func namesOf(tools []*toolcrib.Entry) []string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names
}

func rank(t testing.TB, r search.Ranker, query string, tools []*toolcrib.Entry, k int) []string {
	t.Helper()
	found, err := r.Rank(t.Context(), query, tools, k)
	if err != nil {
		t.Error(err)
	}
	return namesOf(found)
}

var shop = entries(
	toolcrib.Tool{Name: "get_order_status", Description: "Get an order. Get the order status, to get order news."},
	toolcrib.Tool{Name: "get_order", Description: "Shows one purchase."},
	toolcrib.Tool{Name: "getOrder", Description: "An older form."},
	toolcrib.Tool{Name: "help", Description: "Explains the shop."},
	toolcrib.Tool{Name: "refund", Description: "Pays a customer.", Keywords: []string{"chargeback"}, Queries: []string{"I want my money back"}},
	toolcrib.Tool{Name: "menu", Description: "Liste les crèmes du café."},
	toolcrib.Tool{Name: "tickets", Description: "查询12306余票信息。"},
	toolcrib.Tool{Name: "weather", Description: "明日の天気予報を返します。"},
	toolcrib.Tool{Name: "delete_directory", Description: "Deletes a directory."},
	toolcrib.Tool{Name: "star", Description: "Stars a GitHub project."},
	toolcrib.Tool{Name: "kb_open_page", Service: "kb", Description: "Opens it."},
	toolcrib.Tool{Name: "kb_pages", Service: "kb", Description: "Open page list. Use open_page to open a page."},
	toolcrib.Tool{Name: "count", Service: "mongodb", Description: "Counts."},
	toolcrib.Tool{Name: "ship", InputSchema: []byte(`{"properties":{"to":{"properties":{"postcode":{"description":"Royal Mail"}}},"by":{"enum":["courier"]}}}`)},
)

func TestFirstResult(t *testing.T) {
	r := search.New()
	for query, want := range map[string]string{
		"get_order":                 "get_order",
		"getOrder":                  "getOrder",
		" Get Order ":               "get_order",
		"status with get_order now": "get_order",
		"select:get_order,refund":   "get_order",
		"open_page":                 "kb_open_page",
		"help":                      "help",
		"chargeback":                "refund",
		"money back":                "refund",
		"creme CAFE":                "menu",
		"cafe\u0301":                "menu",
		"余票":                        "tickets",
		"12306":                     "tickets",
		"天気":                        "weather",
		"remove folders":            "delete_directory",
		"directroy":                 "delete_directory",
		"github":                    "star",
		"mongo":                     "count",
		"postcode":                  "ship",
		"royal":                     "ship",
		"courier":                   "ship",
	} {
		if got := rank(t, r, query, shop, 3); len(got) == 0 || got[0] != want {
			t.Errorf("%q finds %q, want %s first", query, got, want)
		}
	}
}

func TestNothingToFind(t *testing.T) {
	r := search.New()
	for _, query := range []string{"", " ?! ", "the", "zebra", "\xff"} {
		if got := rank(t, r, query, shop, 5); got != nil {
			t.Errorf("%q finds %q", query, got)
		}
	}
	if got := append(rank(t, r, "order", nil, 5), rank(t, r, "get_order", shop, 0)...); got != nil {
		t.Errorf("found %q among no tools, or with k = 0", got)
	}
}

func TestLimits(t *testing.T) {
	r := search.New()
	all := rank(t, r, "get order", shop, 1<<30)
	for k := 1; k <= len(all); k++ {
		if got := rank(t, r, "get order", shop, k); !slices.Equal(got, all[:k]) {
			t.Errorf("k = %d gives %q, want the start of %q", k, got, all)
		}
	}
	_, err := r.Rank(t.Context(), strings.Repeat("a ", (64<<10)), shop, 1)
	if failure, ok := errors.AsType[*toolcrib.Error](err); !ok || failure.Kind != toolcrib.InvalidInput {
		t.Errorf("a long query gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.Rank(ctx, "order", shop, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled search gives %v", err)
	}
}

// Callers who see different tools get what each would get alone, while more
// lists than the ranker keeps come and go.
func TestSubsetsAreIndependent(t *testing.T) {
	shared := search.New()
	var wg sync.WaitGroup
	for from := range shop {
		wg.Go(func() {
			for to := from; to <= len(shop); to++ {
				const query = "get order. open the page"
				got, want := rank(t, shared, query, shop[from:to], 5), rank(t, search.New(), query, shop[from:to], 5)
				if !slices.Equal(got, want) {
					t.Errorf("tools %d to %d: got %q, want %q", from, to, got, want)
				}
			}
		})
	}
	wg.Wait()
}

func TestCallerMayReuseItsSlice(t *testing.T) {
	r, tools := search.New(), slices.Clone(shop)
	rank(t, r, "courier", tools, 1)
	tools[len(tools)-1] = &toolcrib.Entry{Tool: toolcrib.Tool{Name: "courier_call"}}
	if got := rank(t, r, "courier", tools, 5); !slices.Equal(got, []string{"courier_call"}) {
		t.Errorf("got %q from a stale index", got)
	}
}

func TestReplacedNameComesFirst(t *testing.T) {
	tools := entries(toolcrib.Tool{Name: "guide", Description: "查询天气"}, toolcrib.Tool{Name: "tool_1f0c", Description: "Forecasts."})
	tools[0].Keywords, tools[1].OriginalName = []string{"查询天气"}, "查询天气"
	if got := rank(t, search.New(), "查询天气", tools, 1); !slices.Equal(got, []string{"tool_1f0c"}) {
		t.Errorf("got %v", got)
	}
}
