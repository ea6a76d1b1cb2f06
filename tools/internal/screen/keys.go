package screen

import (
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/toolcrib/toolcrib"
)

// A Key is one key, in the terms of both X and the DOM.
type Key struct {
	Keysym     uint32
	Name, Code string // the DOM's key and code
	Number     int    // the DOM's keyCode
	Text       string // what it types
	Shifted    bool   // it takes Shift on a US keyboard
}

// Each line has a key's name and code in the DOM, its keyCode, its keysym, and its other names.
const namedKeys = `Enter Enter 13 ff0d return
Enter NumpadEnter 13 ff8d kpenter
Tab Tab 9 ff09
Escape Escape 27 ff1b esc
Backspace Backspace 8 ff08
Delete Delete 46 ffff del
Insert Insert 45 ff63 ins
Home Home 36 ff50
End End 35 ff57
PageUp PageUp 33 ff55 prior pgup
PageDown PageDown 34 ff56 next pgdn
ArrowLeft ArrowLeft 37 ff51 left
ArrowUp ArrowUp 38 ff52 up
ArrowRight ArrowRight 39 ff53 right
ArrowDown ArrowDown 40 ff54 down
Shift ShiftLeft 16 ffe1 shiftl
Shift ShiftRight 16 ffe2 shiftr
Control ControlLeft 17 ffe3 ctrl controll
Control ControlRight 17 ffe4 controlr
Alt AltLeft 18 ffe9 option altl
Alt AltRight 18 ffea altr
Meta MetaLeft 91 ffeb super superl cmd command win windows metal
Meta MetaRight 92 ffec superr metar
CapsLock CapsLock 20 ffe5
NumLock NumLock 144 ff7f
ScrollLock ScrollLock 145 ff14
Pause Pause 19 ff13
PrintScreen PrintScreen 44 ff61 print
ContextMenu ContextMenu 93 ff67 menu`

// Each line has a key of a US keyboard: its two characters, its code and keyCode, and the characters' names in X.
const signKeys = "`~ Backquote 192 grave asciitilde" + `
-_ Minus 189 minus underscore
=+ Equal 187 equal plus
[{ BracketLeft 219 bracketleft braceleft
]} BracketRight 221 bracketright braceright
\| Backslash 220 backslash bar
;: Semicolon 186 semicolon colon
'" Quote 222 apostrophe quotedbl
,< Comma 188 comma less
.> Period 190 period greater
/? Slash 191 slash question
1! Digit1 49 kp1 exclam
2@ Digit2 50 kp2 at
3# Digit3 51 kp3 numbersign
4$ Digit4 52 kp4 dollar
5% Digit5 53 kp5 percent
6^ Digit6 54 kp6 asciicircum
7& Digit7 55 kp7 ampersand
8* Digit8 56 kp8 asterisk
9( Digit9 57 kp9 parenleft
0) Digit0 48 kp0 parenright`

// keyTable holds keys by their character, and by their names in lower case without underscores.
var keyTable = sync.OnceValue(func() map[string]Key {
	table := map[string]Key{}
	char := func(c byte, code string, number int, shifted bool, name string) {
		key := Key{uint32(c), string(c), code, number, string(c), shifted}
		table[string(c)] = key
		table[name] = key
	}
	for line := range strings.Lines(namedKeys) {
		f := strings.Fields(line)
		number, _ := strconv.Atoi(f[2])
		keysym, _ := strconv.ParseUint(f[3], 16, 32)
		key := Key{Keysym: uint32(keysym), Name: f[0], Code: f[1], Number: number}
		if key.Name == "Enter" {
			key.Text = "\r"
		}
		for _, name := range append(f[4:], strings.ToLower(f[0])) {
			if _, taken := table[name]; !taken {
				table[name] = key
			}
		}
	}
	for line := range strings.Lines(signKeys) {
		f := strings.Fields(line)
		number, _ := strconv.Atoi(f[2])
		char(f[0][0], f[1], number, false, f[3])
		char(f[0][1], f[1], number, true, f[4])
	}
	for c := byte('A'); c <= 'Z'; c++ {
		char(c, "Key"+string(c), int(c), true, string(c))
		char(c|0x20, "Key"+string(c), int(c), false, string(c|0x20))
	}
	for n := range 24 {
		name := "F" + strconv.Itoa(n+1)
		table[strings.ToLower(name)] = Key{Keysym: 0xffbe + uint32(n), Name: name, Code: name, Number: 112 + n}
	}
	char(' ', "Space", 32, false, "space")
	table["\n"] = table["enter"]
	table["\t"] = table["tab"]
	return table
})

// Typing returns the keys that type a text.
func Typing(text string) (keys []Key, err error) {
	for _, r := range strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) {
		key, known := keyTable()[string(r)]
		if !known {
			if unicode.IsControl(r) {
				return nil, toolcrib.Errorf(
					toolcrib.InvalidInput,
					"The control character %U cannot be typed. Press a key such as Escape or ctrl+c instead.",
					r,
				)
			}
			key = Key{Keysym: uint32(r), Name: string(r), Text: string(r)}
			if r > unicode.MaxLatin1 {
				key.Keysym |= 0x01000000
			}
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// Chords reads key names such as "ctrl+a Delete": chords that follow each other, of keys that are pressed together.
func Chords(text string) (chords [][]Key, err error) {
	if text == " " {
		text = "space"
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, " + ", "+")) {
		var chord []Key
		for rest := word; rest != ""; {
			// A name has at least one character, so that + can be a key too.
			name, after, _ := strings.Cut(rest[1:], "+")
			name = rest[:1] + name
			rest = after
			key, known := keyTable()[strings.ToLower(strings.ReplaceAll(name, "_", ""))]
			// Alone, a capital letter is typed as one; ctrl+A means ctrl+a.
			if typed, _ := Typing(name); len(typed) == 1 && (!known || name == word) {
				key = typed[0]
				known = true
			}
			if !known {
				return nil, toolcrib.Errorf(
					toolcrib.InvalidInput,
					"There is no key named %q. "+
						"Names are like Return, Tab, Escape, BackSpace, Page_Down, F5 and ctrl+s; to enter text, use type.",
					name,
				)
			}
			chord = append(chord, key)
		}
		chords = append(chords, chord)
	}
	return chords, nil
}

// WithShift returns the key as it is while Shift is down.
func (k Key) WithShift() Key {
	for _, other := range keyTable() {
		if other.Shifted && other.Code == k.Code {
			return other
		}
	}
	return k
}
