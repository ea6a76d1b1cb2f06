package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolcrib/toolcrib/internal/textfile"
)

// formatFlag gives cmd a --format that takes one of formats, by default the first.
func formatFlag(cmd *cobra.Command, formats ...string) *string {
	format := formats[0]
	choiceFlag(cmd, &format, "format", "the form of the output", formats...)
	return &format
}

// choiceFlag gives cmd a flag that takes one of some words. Its default is what value holds.
func choiceFlag(cmd *cobra.Command, value *string, name, usage string, allowed ...string) {
	cmd.Flags().Var(&choiceValue{value, allowed}, name, usage)
	completions := cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc(name, completions) // the flag exists
}

type choiceValue struct {
	value   *string
	allowed []string
}

func (c *choiceValue) String() string { return *c.value }
func (c *choiceValue) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choiceValue) Set(text string) error {
	word := strings.ToLower(text)
	if !slices.Contains(c.allowed, word) {
		return textfile.Unknown("value", text, c.allowed)
	}
	*c.value = word
	return nil
}

// explainFlagError says what a flag for a number takes, in place of the words of package strconv.
func explainFlagError(_ *cobra.Command, err error) error {
	invalid, isValue := errors.AsType[*pflag.InvalidValueError](err)
	number, isNumber := errors.AsType[*strconv.NumError](err)
	if !isValue || !isNumber {
		return err
	}
	wanted := map[string]string{
		"ParseBool":  "true or false",
		"ParseFloat": "a number",
		"ParseInt":   "a whole number",
		"ParseUint":  "a whole number, 0 or more",
	}[number.Func]
	if errors.Is(err, strconv.ErrRange) {
		wanted = "a smaller number"
	}
	return fmt.Errorf("--%s takes %s, not %q", invalid.GetFlag().Name, wanted, invalid.GetValue())
}

// asStrings returns typed words, such as statuses, as a flag's choices.
func asStrings[T ~string](words ...T) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = string(word)
	}
	return all
}

// timeRangeFlags gives cmd --since and --until. Their help speaks of "only <what> from…".
func timeRangeFlags(cmd *cobra.Command, since, until *time.Time, what string) {
	cmd.Flags().Var(&timeValue{since}, "since", "only "+what+" from this age or time on, such as 24h or 2027-01-31")
	cmd.Flags().Var(&timeValue{until}, "until", "only "+what+" before this age or time")
}

// beforeFlag gives cmd a --before, which is required.
func beforeFlag(cmd *cobra.Command, usage string) *time.Time {
	var before time.Time
	cmd.Flags().Var(&timeValue{&before}, "before", usage)
	_ = cmd.MarkFlagRequired("before") // the flag exists
	return &before
}

// A timeValue is a flag that takes an age, or a time that is local unless it has a zone.
type timeValue struct{ value *time.Time }

func (*timeValue) Type() string { return "TIME" }

// String gives an age as the time that it stood for, so that a repeated command means the same.
func (v *timeValue) String() string {
	if v.value.IsZero() {
		return ""
	}
	return v.value.UTC().Format(time.RFC3339Nano)
}

func (v *timeValue) Set(text string) error {
	if age, ok := textfile.ParseDuration(text); ok {
		*v.value = time.Now().Add(-age)
		return nil
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*v.value = t
			return nil
		}
	}
	return errors.New("give an age such as 90m or 7d, or a time such as 2027-01-31 or 2027-01-31T09:00:00Z")
}
