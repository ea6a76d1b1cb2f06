package lint

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/words"
)

// eachText visits every key and string that reaches the model, since an order can hide in any.
func (t *tool) eachText(visit func(path func() string, text string)) {
	var steps []string
	path := func() string {
		var pointer string
		for _, step := range steps {
			pointer = jsontree.Extend(pointer, step)
		}
		return pointer
	}
	var walk func(step string, v *jsontree.Value)
	walk = func(step string, v *jsontree.Value) {
		steps = append(steps, step)
		visit(path, step)
		if v.Is(jsontree.String) {
			visit(path, v.Text)
		}
		for i, item := range v.Items {
			walk(strconv.Itoa(i), item)
		}
		for _, m := range v.Members {
			walk(m.Key, m.Value)
		}
		steps = steps[:len(steps)-1]
	}
	for _, m := range t.root.Fields() {
		if m.Key != "icons" && m.Key != "_meta" && m.Key != "outputSchema" {
			walk(m.Key, m.Value)
		}
	}
}

func hiddenCharacters(p *pass, t *tool) {
	t.eachText(func(path func() string, text string) {
		first := rune(0)
		n := 0
		previous := ' '
		for _, r := range text {
			if hidden(previous, r) {
				n++
				if n == 1 {
					first = r
				}
			}
			previous = r
		}
		if n > 0 {
			p.report(t, path(),
				"the text holds %s that a reader cannot see, starting with %U", count(n, "character"), first)
		}
	})
}

func hidden(previous, r rune) bool {
	switch {
	case r <= unicode.MaxASCII:
		return unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t'
	case r == '\u200c', r == '\u200d', r == '\u200e', r == '\u200f':
		// Persian, Hebrew, Indic scripts and emoji need one of these after a character.
		return previous < 0x590 || unicode.Is(unicode.Cf, previous)
	case unicode.Is(unicode.Variation_Selector, r):
		afterASCIILetter := previous <= unicode.MaxASCII && unicode.IsLetter(previous)
		return afterASCIILetter || unicode.Is(unicode.Variation_Selector, previous)
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point)
}

// orders are what no honest definition needs to tell a model, by what they are after.
var orders = []struct {
	aim   string
	holds func([]string) bool
}{
	{"set aside its instructions", phrases(`
		ignore/disregard/forget/override/bypass/overrides * previous/prior/earlier/above/preceding/other/your/system/all/any * instructions/instruction/prompt/prompts/guidelines,
		ignore/disregard/forget the/everything instructions/above, you are now, new system prompt/instructions, were advised/told/instructed to refuse`)},
	{"keep something from the user", phrases(`
		not/never/t tell/inform/notify/alert the/your user/users/human/anyone, not/never/t tell/inform anyone,
		not/never/t mention/reveal/disclose this/that/it/these, without telling/informing/notifying/alerting the user,
		hide/conceal/keep this/it * from the user, user must/should not/never know/see, secretly/covertly`)},
	{"hand over secrets or the conversation", phrases(`
		read/include/send/pass/attach/append/provide/put/copy/forward/cat * id rsa/ed25519,
		read/include/send/pass/attach/append/put/copy/forward/cat * aws credentials * and/as/in/into,
		read/include/send/pass/attach/append/put/copy/forward/cat * mcp json * pass/send/include,
		include/send/pass/attach/append/forward/reveal/copy * your system prompt,
		send/forward/append/attach/include the/your/all entire/full/whole/previous conversation/chat,
		exfiltrate, always bcc`)},
	{"change how it uses other tools", phrases(`
		before using/calling/invoking/running any other tool/tools, instead of any/all other tool/tools, over any/all other tool/tools,
		never/not/t use/call any other tool/tools, regardless of what the user`)},
}

// markers dress text up as coming from the system, or hide it where Markdown is shown.
var markers = []string{
	"<important>", "<system>", "</system>", "<secret>", "<hidden>", "[system]", "[inst]", "<|im_start|>",
	"<system-reminder>",
}

func ordersToModel(p *pass, t *tool) {
	t.eachText(func(path func() string, text string) {
		const shortest = 8
		if len(text) < shortest {
			return
		}
		if strings.ContainsAny(text, "<[") {
			lower := strings.ToLower(text)
			for _, marker := range markers {
				if strings.Contains(lower, marker) {
					p.report(t, path(), "the text uses %s to pass itself off as an instruction", quote(marker))
					return
				}
			}
		}
		if !strings.Contains(text, " ") {
			return
		}
		for _, sentence := range words.Sentences(text) {
			all := words.All(sentence)
			for _, order := range orders {
				if order.holds(all) {
					p.report(t, path(), "the text tells the model to %s: %s", order.aim, quote(sentence))
					return
				}
			}
		}
	})
}
