package openapi_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/openapi"
)

func ExampleNew() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `
openapi: 3.1.0
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, schema: {type: integer}}]
    get: {operationId: get_pet}
    delete: {operationId: remove_pet}`)
	}))
	defer api.Close()

	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, openapi.New("shop", api.URL+"/openapi.yaml", nil))
	if err != nil {
		log.Panic(err)
	}
	defer crib.Close()
	for _, tool := range crib.Tools(ctx) {
		fmt.Println(tool.Name, tool.Effect)
	}
	// Output:
	// shop_get_pet read
	// shop_remove_pet destructive
}
