package term

import (
	"io"
	"strings"
	"testing"
)

func TestAPasteIsOneMessage(t *testing.T) {
	long := strings.Repeat("é", 5000)
	in := strings.NewReader("Explain: " + pasteStart + "a\r\n\ty\r" + long + pasteEnd + "?\r" + "nexx\x7ft\r" + "y\n")
	editor := NewEditor(nil, in, io.Discard)
	for _, want := range []string{"Explain: a\n\ty\n" + long + "?", "next"} {
		if got, err := editor.message(); got != want || err != nil {
			t.Fatalf("got %.50q, %v; want %.50q", got, err, want)
		}
	}
	if in.Len() != len("y\n") {
		t.Errorf("%d bytes are left for the next question", in.Len())
	}
}
