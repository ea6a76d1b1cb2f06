// Package term writes to a terminal: untrusted text made safe, colour and tables.
package term

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Safe returns text with control, bidirectional and invisible characters spelt as
// escapes, so that it can neither steer a terminal nor hide part of itself. Newlines
// and tabs stay.
func Safe(text string) string { return escape(text, "\n\t", false) }

// Line is like [Safe], and also escapes newlines and tabs.
func Line(text string) string { return escape(text, "", false) }

// JSON is like [Safe] for valid JSON, whose meaning it keeps.
func JSON(text string) string { return escape(text, "\n\t\r", true) }

func escape(text, keep string, asJSON bool) string {
	var out strings.Builder
	done := 0
	for i, r := range text {
		if ' ' <= r && r <= '~' {
			continue
		}
		size := utf8.RuneLen(r)
		invalid := r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD")
		if !invalid && (!hidden(r) || strings.ContainsRune(keep, r)) {
			continue
		}
		out.WriteString(text[done:i])
		switch {
		case invalid && asJSON:
			size = 1
			out.WriteRune(r)
		case invalid:
			size = 1
			fmt.Fprintf(&out, `\x%02x`, text[i])
		case asJSON:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		done = i + size
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const emojiStyle = 0xFE0F // follows many ordinary emoji
	return r != emojiStyle && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
