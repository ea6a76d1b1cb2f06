package claude_test

import (
	"bytes"
	"testing"

	"github.com/toolcrib/toolcrib/claude"
)

func TestANoteSaysWhatWasLeftOut(t *testing.T) {
	fixed, _, err := claude.Repair([]byte(`{"model":"m","max_tokens":1,"messages":[{"role":"user","content":[
		{"type":"image","source":{"type":"base64","media_type":"image/svg+xml","data":"PHN2Zy8+"}}]}]}`), nil)
	if err != nil || !bytes.Contains(fixed, []byte(`an image of type \"image/svg+xml\"`)) {
		t.Errorf("got %s, %v", fixed, err)
	}
}
