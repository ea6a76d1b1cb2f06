package claude

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// maxFindings bounds the errors of one body, and its warnings.
const maxFindings = 100_000

// maxValues bounds the JSON values of one body, and so the memory that it takes to
// check. A value is at least a token, and no model reads more than a million.
const maxValues = 1_000_000

// CheckOptions are the facts about a request that are not in its body.
type CheckOptions struct {
	Betas       []string // the anthropic-beta header
	APIVersion  string   // the anthropic-version header; the current version by default
	CountTokens bool     // the body is for count_tokens, which takes no max_tokens
}

// Check judges the body of a Messages request by every rule that the request
// alone can decide. What the API is known to refuse is an error. What is
// unconfirmed is a warning, and so is a type of block or tool that Check does not
// know. An unknown model is allowed. opts may be nil.
func Check(body []byte, opts *CheckOptions) Findings {
	c := newChecker(opts)
	if root := c.parse(body, claudewire.MaxRequestBytes, maxValues); root != nil {
		c.request(root, len(body))
	}
	return c.findings()
}

// CheckTools judges a request's tools array by the rules about tools alone. Paths
// start with "tools". The model may be empty.
func CheckTools(tools []byte, model string) Findings {
	c := newChecker(nil)
	if list := c.parse(tools, claudewire.MaxRepairBytes, jsontree.MaxValues); list != nil {
		c.begin(jsontree.NewObject().Set("tools", list), model)
		c.toolList(c.root.at("tools"))
		c.strictLimits()
		c.breakpoints()
	}
	return slices.DeleteFunc(c.findings(), func(f Finding) bool { return f.Rule == "beta-missing" })
}

// A checker makes one pass over a request. The rules are its methods, and each
// offers its mend where it finds the fault, so Check and Repair cannot disagree.
type checker struct {
	opts       CheckOptions
	mending    bool                       // whether mends will be used
	origins    map[*jsontree.Value]string // paths from before the first mend
	violations []*violation

	root  *node
	model Model // zero if unknown

	tools       map[string]*node // by name, those defined mid-conversation included
	renamed     map[string]string
	kinds       map[string]*node // the first tool of each undated type, such as "web_search"
	impliesCode bool             // a tool brings code execution with it
	strict      []strictUse
	markers     []*node // cache_control, in the order of the prompt
	lastSeen    *node   // the prompt's last block
	refs        []*node // the names in tool references
	images      []imageBlock
	pages       int
	overran     bool         // an example cost too much to check
	listed      map[bool]int // findings, by whether they are errors
	signed      bool         // a signed thinking block has been seen
	inline      struct{ count, bytes int }
}

// A violation is a finding, with its mend if it has one.
type violation struct {
	finding       Finding
	where         *node
	did           string
	fix           func()
	late          bool // the mend moves blocks, so it waits for those that change them
	keepsThinking bool // the mend leaves the prefix that binds thinking blocks as it is
}

func (b *violation) mend(did string, fix func()) *violation {
	b.did = did
	b.fix = fix
	return b
}

// remove mends the violation by removing the value at fault.
func (b *violation) remove() *violation { return b.mend("removed it", b.where.drop) }

// keepsPrefix marks a mend that the model cannot see.
func (b *violation) keepsPrefix() { b.keepsThinking = true }

func newChecker(opts *CheckOptions) *checker {
	c := &checker{
		tools:   map[string]*node{},
		kinds:   map[string]*node{},
		renamed: map[string]string{},
		listed:  map[bool]int{},
	}
	if opts != nil {
		c.opts = *opts
	}
	return c
}

func (c *checker) begin(body *jsontree.Value, model string) {
	c.root = &node{Value: body}
	c.model, _ = LookupModel(model)
}

// parse returns the tree of data, or nil after it has reported why there is none.
func (c *checker) parse(data []byte, byteLimit, valueLimit int) *jsontree.Value {
	if len(data) > byteLimit {
		c.tooLarge(len(data))
		return nil
	}
	v, err := jsontree.ParseAtMost(data, valueLimit)
	if errors.Is(err, jsontree.ErrTooMany) {
		c.fail(nil, "request-too-large", "the body has more than %d JSON values, which is too many to check", valueLimit)
		return nil
	}
	if err != nil {
		c.fail(nil, "invalid-json", "%v", err)
		return nil
	}
	// Parse has replaced bad Unicode, which is all that a strict reader can now find.
	_, err = jsontext.NewDecoder(bytes.NewBuffer(data)).ReadValue()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		c.fail(new(node).below(string(bad.JSONPointer)), "invalid-unicode",
			"the text has half a surrogate pair or invalid UTF-8, as when a string is cut inside a character").
			mend("put U+FFFD in its place", func() {}).keepsPrefix()
	}
	return v
}

func (c *checker) tooLarge(size int) {
	c.fail(nil, "request-too-large",
		"the body is %d bytes, and the API takes at most %d MB", size, claudewire.MaxRequestBytes>>20)
}

func (c *checker) fail(s *node, rule, format string, args ...any) *violation {
	return c.report(true, s, rule, format, args...)
}

func (c *checker) warn(s *node, rule, format string, args ...any) *violation {
	return c.report(false, s, rule, format, args...)
}

func (c *checker) report(certain bool, s *node, rule, format string, args ...any) *violation {
	c.listed[certain]++
	if c.listed[certain] > maxFindings {
		return &violation{where: s}
	}
	b := &violation{
		where: s,
		finding: Finding{
			Rule:     rule,
			Severity: SeverityWarning,
			Path:     s.path(c.origins),
			Message:  fmt.Sprintf(format, args...),
		},
	}
	if certain {
		b.finding.Severity = SeverityError
	}
	for ; s != nil && b.finding.Tool == ""; s = s.parent {
		b.finding.Tool = s.tool
	}
	c.violations = append(c.violations, b)
	return b
}

func (c *checker) findings() Findings {
	var fs Findings
	for _, b := range c.violations {
		fs = append(fs, b.finding)
	}
	if n := c.listed[true]; n > maxFindings {
		fs = append(fs, Finding{
			Rule:     "request-too-large",
			Severity: SeverityError,
			Message:  fmt.Sprintf("the body has %d errors; at most %d are listed or mended", n, maxFindings),
		})
	}
	return fs
}

// hasBeta reports whether a beta of any date is named.
func (c *checker) hasBeta(betas ...string) bool {
	for _, named := range c.opts.Betas {
		if slices.ContainsFunc(betas, func(beta string) bool { return undatedBeta(beta) == undatedBeta(named) }) {
			return true
		}
	}
	return false
}

// needBeta only warns: a body on its own does not show its headers.
func (c *checker) needBeta(s *node, betas ...string) {
	if s.given() && !c.hasBeta(betas...) {
		c.warn(s, "beta-missing", "this needs the beta %s in the anthropic-beta header", strings.Join(betas, " or "))
	}
}

func undatedBeta(beta string) string { return strings.TrimRight(beta, "-0123456789") }

// continuesThread reports whether the API holds the start of the conversation.
func (c *checker) continuesThread() bool { return c.root.Get("thread").Get("type").Str() == "continue" }

// excerpt quotes text from the request, at a length that suits a message.
func excerpt(s string) string {
	return strconv.Quote(cut.Short(s, 140))
}
