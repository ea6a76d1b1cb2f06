package webhook_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/webhook"
)

func ExampleNew() {
	events := make(chan webhook.Event, 1)
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event webhook.Event
		if json.NewDecoder(r.Body).Decode(&event) == nil {
			events <- event
		}
	}))
	announce, err := webhook.New(chat.URL, nil)
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	restart := toolcrib.Func("restart", "Restarts the shop.", func(context.Context, struct{}) (string, error) { return "done", nil })
	crib, err := toolcrib.New(ctx, &toolcrib.Options{OnApproval: announce}, restart.Ask())
	if err != nil {
		log.Fatal(err)
	}
	if _, err := crib.Dispatch(ctx, toolcrib.Call{Tool: "restart"}); err != nil {
		log.Fatal(err)
	}
	event := <-events
	fmt.Println(event.Type, event.Approval.Tool)
	crib.Close()
	chat.Close()
	// Output: approval.pending restart
}
