package toolcrib_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

// attaching returns a tool whose result has a file, also in wire forms that spell it in base64.
func attaching(file string) toolcrib.Tool {
	return toolcrib.Raw("attach", "", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
		encoded, err := json.Marshal([]byte(file))
		wire := toolcrib.Wire{Protocol: "p", JSON: encoded}
		block := toolcrib.Block{Type: toolcrib.DocumentBlock, Data: []byte(file)}.WithWire(wire)
		return toolcrib.Result{Content: []toolcrib.Block{block}}.WithWire(wire), err
	})
}

func TestASecretInAFileIsInNoWireForm(t *testing.T) {
	const secret = "s3cret-of-the-crib"
	ownSecret := func(context.Context, string) ([]string, error) { return []string{secret}, nil }
	for _, before := range []string{"", "a", "ab", "abc"} { // base64 spells it in three ways
		for _, opts := range []toolcrib.Options{{Secrets: []string{secret}}, {CallerSecrets: ownSecret}} {
			crib := newCrib(t, &opts, attaching(before+secret+"\n"))
			result := dispatch(t.Context(), t, crib, call("attach", ""))
			block := result.Content[0]
			if string(block.Data) != before+"[secret]\n" {
				t.Errorf("the file is %q", block.Data)
			}
			if len(result.Wire.JSON)+len(block.Wire.JSON) > 0 {
				t.Errorf("the wire forms %s and %s remain", result.Wire.JSON, block.Wire.JSON)
			}
		}
	}

	crib := newCrib(t, &toolcrib.Options{Secrets: []string{secret}}, attaching("s3cret-of-the-crip"))
	result := dispatch(t.Context(), t, crib, call("attach", ""))
	if len(result.Wire.JSON) == 0 || len(result.Content[0].Wire.JSON) == 0 {
		t.Error("a file without a secret has lost its wire forms")
	}
}

func TestASecretIsMaskedInBase64(t *testing.T) {
	for _, secret := range []string{"nine-char", "ten-chars?", "eleven-char"} {
		for _, end := range []string{"", "\n"} {
			manifest := "data:\n  password: " + base64.StdEncoding.EncodeToString([]byte(secret+end))
			crib := newCrib(t, &toolcrib.Options{Secrets: []string{secret}},
				simple("get", func(context.Context) (string, error) { return manifest, nil }))
			got := dispatch(t.Context(), t, crib, call("get", "")).Text()
			if !strings.HasPrefix(got, "data:\n  password: [secret]") {
				t.Errorf("%q is masked as %q", secret+end, got)
			}
		}
	}
}
