package lint_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/lint"
)

func pairOf(text string) []lint.Definition {
	var pair []lint.Definition
	for side := range strings.SplitSeq(text, " | ") {
		name, description, _ := strings.Cut(side, ": ")
		pair = append(pair, tool(name, description, ""))
	}
	return pair
}

func TestOverlappingPairs(t *testing.T) {
	for _, text := range []string{
		"search_docs: Search the knowledge base | search_tickets: Search support records",
		"search_wiki: Searches internal articles. | find_answers: Find relevant information.",
		"get_info: Gets information | fetch_data: Fetches data",
		"get_customer: Get customer details by ID. | fetch_customer_info: Retrieve information about a customer.",
		"get_user: Gets a user. | lookup_user: Looks up a user.",
		"list_users: List all users. | get_users: Get the users.",
		"get_user: Gets a user. | get_user_full: Gets a user.",
		"get_weather: Get the weather for a city. | get_weather_v2: Get the current weather for a location.",
		"delete_file: Deletes a file. | removeFile: Removes the file at a path.",
		"send_email: Send an email. | send_mail: Sends mail to a recipient.",
		"send_message: Send a message to a user. | notify_user: Send a message to a user.",
		"web_search: Search the web. | search_internet: Search the internet for information.",
		"get_weather: Get the weather for a city. | weather_lookup: Look up the weather in a city.",
		"create_ticket: Create a support ticket. | open_ticket: Open a new support ticket.",
		"create_ticket: Create a support ticket | open_ticket: Open a support ticket for a customer problem",
		"read_file: Read the contents of a file | get_file_contents: Get the contents of a file from disk",
		"run_sql: Run a SQL query against the database | query_database: Execute a SQL query on the database",
		"analyze_content: Analyzes content and extracts key points | analyze_document: Analyzes a document and extracts key points",
		"check_order_status: Check the status of an order | get_order_status: Get the status of an order",
		"cancel_subscription: Cancel a user's subscription | end_subscription: Ends the subscription of a user",
		"buscar_cliente: Busca un cliente por correo | encontrar_cliente: Busca un cliente por su correo",
		"get_stock_price: Get the current stock price for a ticker | get_quote: Get the latest price of a stock by ticker symbol",
		"add_contact: Add a new contact to the address book | save_contact: Save a contact in the address book",
		"get_user_profile: Get a user's profile | get_user_info: Get information about a user",
		"summarize_text: Summarize a text | summarize_document: Summarize a document",
		"translate: Translate text to another language | translate_text: Translates text into a target language",
		"update_record: Update a record in the CRM | edit_crm_entry: Edit an entry in the CRM",
		"search_kb: Search help articles | search_faq: Search frequently asked questions",
		"get_order: 查询订单信息。 | query_order: 查询订单信息。",
	} {
		found := only("overlap", check(t, pairOf(text)...))
		if len(found) != 1 || len(found[0].Related) != 1 || strings.HasSuffix(found[0].Message, ": ") {
			t.Errorf("%s: got %v, want one overlap with its shared words", text, found)
		}
	}
}

func TestDistinctPairs(t *testing.T) {
	for _, text := range []string{
		"search_docs: Search the knowledge base. For customers' cases use search_tickets. | search_tickets: Search support records",
		"search_docs: Search the knowledge base. Not for customer cases. | search_tickets: Search support records. Do not use for manuals.",
		"get_order: Gets an order by id. | delete_order: Deletes an order by id.",
		"get_order: Gets an order. | list_orders: Lists orders.",
		"get_order: Gets an order. | get_orders: Gets several orders.",
		"get_order: Gets an order. | get_order_items: Gets the items of an order.",
		"get_weather: Get weather data. | get_stock: Get stock data.",
		"search_flights: Search for flights. | search_hotels: Search for hotels.",
		"search_docs: Search the knowledge base. | search_flights: Search for flights.",
		"jira_create_issue: Create a Jira issue. | github_create_issue: Create a GitHub issue.",
		"csv_to_json: Convert CSV to JSON. | json_to_csv: Convert JSON to CSV.",
		"geocode: Convert an address into coordinates. | reverse_geocode: Convert coordinates into an address.",
		"lock_door: Lock the door. | unlock_door: Unlock the door.",
		"turn_on: Turn the light on. | turn_off: Turn the light off.",
		"zoom_in: Zoom in on the map. | zoom_out: Zoom out on the map.",
		"log_in: Log in to the site. | log_out: Log out of the site.",
		"get_user_by_id: Gets a user by id. | get_user_by_email: Gets a user by email.",
		"open_ticket: Open a support ticket. | close_ticket: Close a support ticket.",
		"get_issue: Get an issue with its author. | get_issue_author: Get the author of an issue.",
		"drop_database: Drop a database of the main cluster. | drop_index: Drop an index of the main cluster.",
		"get_config: Get the configuration. | check_config: Check the configuration.",
		"buscar_cliente: Busca un cliente por correo | borrar_cliente: Borra un cliente por correo",
		"send_text: Send a text to a phone number | send_document: Send a document to a phone number",
		"create_post: Create a post. | schedule_post: Schedule a post for a later time.",
		"pods_list: List the pods of all namespaces. | pods_list_in_namespace: List the pods in the specified namespace.",
		"get_order: 查询订单信息。 | get_user: 查询用户信息。",
	} {
		if found := lint.Overlaps(pairOf(text)); len(found) > 0 {
			t.Errorf("%s: got %v, want none", text, found)
		}
	}
}

// The rule knows only so many words. It must get every pair of searches right, which
// is the tutorial's exercise, and raise no false alarm.
func TestParaphrases(t *testing.T) {
	pairs, err := os.ReadFile("testdata/pairs.txt")
	if err != nil {
		t.Fatal(err)
	}
	overlapping, found := 0, 0
	for line := range strings.Lines(string(pairs)) {
		label, pair, _ := strings.Cut(strings.TrimSpace(line), " ")
		if label == "#" {
			continue
		}
		flagged := len(lint.Overlaps(pairOf(pair))) > 0
		if flagged != (label == "+") && (flagged || strings.HasPrefix(pair, "search_docs")) {
			t.Errorf("flagged is %v: %s", flagged, pair)
		}
		if label == "+" {
			if overlapping++; flagged {
				found++
			}
		}
	}
	if found < 55 {
		t.Errorf("found %d of %d overlaps, want at least 55", found, overlapping)
	}
}

// The three servers were written apart, to drive a browser.
func TestOverlapsAmongBrowserServers(t *testing.T) {
	jobs := [][]string{
		{"browser_navigate", "playwright_navigate", "puppeteer_navigate"},
		{"browser_take_screenshot", "playwright_screenshot", "puppeteer_screenshot"},
		{"browser_click", "playwright_click", "puppeteer_click"},
		{"browser_hover", "playwright_hover", "puppeteer_hover"},
		{"browser_evaluate", "playwright_evaluate", "puppeteer_evaluate"},
		{"browser_select_option", "playwright_select", "puppeteer_select"},
		{"browser_type", "browser_fill_form", "playwright_fill", "puppeteer_fill"},
		{"browser_press_key", "playwright_press_key"},
		{"browser_navigate_back", "playwright_go_back"},
		{"browser_close", "playwright_close"},
		{"browser_resize", "playwright_resize"},
		{"browser_drag", "playwright_drag"},
		{"browser_file_upload", "playwright_upload_file"},
		{"browser_console_messages", "playwright_console_logs"},
	}
	overlaps := lint.Overlaps(slices.Concat(servers(t, "playwright*.json"), servers(t, "puppeteer-archived.json")))
	covered := map[int]bool{}
	for _, o := range overlaps {
		job := slices.IndexFunc(jobs, func(job []string) bool { return slices.Contains(job, o.A) && slices.Contains(job, o.B) })
		if covered[job] = true; job < 0 {
			t.Errorf("%s and %s do not do the same job", o.A, o.B)
		}
	}
	t.Logf("%d pairs", len(overlaps))
	if len(covered) != len(jobs) || len(overlaps) < 26 {
		t.Errorf("found %d pairs in %d jobs, want at least 26 in all %d", len(overlaps), len(covered), len(jobs))
	}
}

func TestFewOverlapsWithinGitHub(t *testing.T) {
	tools := servers(t, "github.json")
	found, pairs := lint.Overlaps(tools), len(tools)*(len(tools)-1)/2
	t.Logf("%d of %d pairs: %v", len(found), pairs, found)
	if len(found)*50 >= pairs {
		t.Errorf("%d of %d pairs overlap, want under 2%%", len(found), pairs)
	}
}

func TestOverlapsAreBounded(t *testing.T) {
	var tools []lint.Definition
	for i := range 1000 {
		tools = append(tools, tool(fmt.Sprint("get_order", i), "Gets an order.", ""))
	}
	if n := len(lint.Overlaps(tools)); n < len(tools) || n > 5*len(tools) {
		t.Errorf("%d identical tools give %d overlaps", len(tools), n)
	}
}
