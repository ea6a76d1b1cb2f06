package identity_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/identity"
	"github.com/toolcrib/toolcrib/mcpserver"
)

func Example() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	tokens := identity.NewTokens(crib.Store())
	server := mcpserver.New(crib, &mcpserver.Options{Authenticate: identity.Authenticator(&identity.Options{Tokens: tokens})})
	defer crib.Close()
	defer func() { _ = server.Shutdown(ctx) }()

	secret, _ := tokens.Create(ctx, &identity.Token{Name: "dana", Groups: []string{"support"}, Rights: []identity.Right{identity.Call}})
	token, _ := tokens.Verify(ctx, secret)
	fmt.Println(token.Caller().ID)

	_, _ = tokens.Revoke(ctx, "dana")
	_, err = tokens.Verify(ctx, secret)
	fmt.Println(err)
	// Output:
	// token:dana
	// the token is not valid: it is unknown or was revoked
}
