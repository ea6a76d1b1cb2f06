package claude

import (
	"errors"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// What one request may hold, over all its strict schemas.
const (
	strictToolsLimit    = 20
	strictOptionalLimit = 24
	strictUnionsLimit   = 16
)

// A strictUse is one strict schema; tool is nil for the output format.
type strictUse struct {
	tool *node
	cost schema.Cost
}

func (c *checker) inputSchema(tool *node) {
	s := tool.at("input_schema")
	before := len(c.violations)
	if s.Value == nil {
		c.fail(s, "input-schema", `input_schema is required; for no arguments it is {"type":"object"}`)
	} else {
		for _, f := range schema.Check(s.Value) {
			c.fail(s.below(f.Path), "input-schema", "%s", f.Message)
		}
	}
	if c.warnIfOversized(s) {
		return
	}
	valid := len(c.violations) == before
	if c.model.generation >= 56 && s.Is(jsontree.Object) {
		for _, f := range schema.Unknown(s.Value) {
			c.report(strings.HasSuffix(f.Path, "/nullable"), s.below(f.Path), "schema-keyword",
				"%s, and %s refuses most such", f.Message, c.model.ID)
		}
	}
	adapting := c.mending && c.adapt(tool, c.violations[before:])
	if !valid || adapting {
		return
	}
	c.examples(tool)
	if tool.Get("strict").True() {
		c.strictSchema(s, tool)
	}
	if !callableFromCode(tool) {
		return
	}
	if strict := tool.at("strict"); strict.True() {
		c.fail(strict, "programmatic-tool", "a tool that code may call cannot be strict").remove()
	}
	_, faults := schema.CheckStrict(s.Value)
	for _, f := range faults {
		if strings.HasSuffix(f.Path, "/$ref") { // strict schemas share this one rule
			c.fail(s.below(f.Path), "programmatic-tool", "a tool that code may call cannot have a recursive schema")
		}
	}
}

func (c *checker) warnIfOversized(s *node) bool {
	faults := schema.Oversized(s.Value)
	if faults != nil {
		c.warn(s, "input-schema", "%v, so it is not checked", faults)
	}
	return faults != nil
}

// adapt offers one mend for all the faults of a tool's schema, if there is one.
func (c *checker) adapt(tool *node, faults []*violation) bool {
	if len(faults) == 0 {
		return false
	}
	s := tool.at("input_schema")
	adapted, err := schema.Adapt(s.Bytes())
	if err != nil {
		return false
	}
	offered, err := jsontree.Parse(adapted.Offered())
	if err != nil || offered.Equal(s.Value) {
		return false
	}
	for _, b := range faults {
		b.mend("adapted the schema", func() {})
	}
	faults[0].fix = func() {
		s.put(offered)
		if note := adapted.Note(); note != "" {
			tool.Set("description", jsontree.NewString(strings.TrimSpace(tool.str("description")+"\n\n"+note)))
		}
		for _, example := range tool.at("input_examples").items() {
			example.put(adapted.OfferInput(example.Value))
		}
	}
	return true
}

func (c *checker) examples(tool *node) {
	examples := tool.at("input_examples").items()
	if len(examples) == 0 || c.overran {
		return
	}
	compiled, err := schema.Adapt(tool.Get("input_schema").Bytes())
	if err != nil {
		c.warn(tool.at("input_examples"), "input-example", "the examples cannot be checked: %v", err)
		return
	}
	for _, example := range examples {
		switch repaired, err := compiled.Prepare(example.Bytes()); {
		case errors.As(err, new(schema.Overrun)):
			c.warn(example, "input-example", "this and all later examples are not checked: %v", err)
			c.overran = true
			return
		case err != nil:
			c.fail(example, "input-example", "the example does not match the schema: %v", err).remove()
		case !repaired.Same(example.Value):
			c.fail(example, "input-example",
				"the example does not match the schema; %s would", excerpt(string(repaired.Bytes()))).
				mend("changed it to that", func() { example.put(repaired) })
		}
	}
}

func (c *checker) strictSchema(s, tool *node) {
	cost, faults := schema.CheckStrict(s.Value)
	for _, f := range schema.StrictDoubts(s.Value) {
		c.warn(s.below(f.Path), "strict-schema", "%s", f.Message)
	}
	var closed *jsontree.Value
	if c.mending && len(faults) > 0 {
		if strict, _, err := schema.Strict(s.Bytes()); err == nil {
			closed, _ = jsontree.Parse(strict)
		}
	}
	changes := closed != nil && !closed.Equal(s.Value)
	for _, f := range faults {
		b := c.fail(s.below(f.Path), "strict-schema", "%s", f.Message)
		if changes {
			b.mend("closed the objects and moved other limits into descriptions", func() { s.put(closed) })
		} else if tool != nil {
			b.mend("turned strict off", tool.at("strict").drop)
		}
	}
	c.strict = append(c.strict, strictUse{tool, cost})
}

// strictLimits blames each tool that does not fit beside those before it.
func (c *checker) strictLimits() {
	var tools int
	var spent schema.Cost
	for _, use := range c.strict {
		if use.tool == nil {
			spent = use.cost
		}
	}
	if spent.Optional > strictOptionalLimit || spent.Unions > strictUnionsLimit {
		c.fail(c.root.at("output_config").at("format"), "strict-limit",
			"a request's strict schemas may have %d optional and %d union-typed parameters",
			strictOptionalLimit, strictUnionsLimit)
	}
	// Whether deferred tools count is unconfirmed, so they come last and only warn.
	for _, deferred := range []bool{false, true} {
		for _, use := range c.strict {
			if use.tool == nil || use.tool.Get("defer_loading").True() != deferred {
				continue
			}
			optional := spent.Optional + use.cost.Optional
			unions := spent.Unions + use.cost.Unions
			what := "strict tools"
			count := tools + 1
			limit := strictToolsLimit
			if optional > strictOptionalLimit {
				what = "optional parameters in strict schemas"
				count = optional
				limit = strictOptionalLimit
			} else if unions > strictUnionsLimit {
				what = "union-typed parameters in strict schemas"
				count = unions
				limit = strictUnionsLimit
			}
			if count <= limit {
				tools++
				spent = schema.Cost{Optional: optional, Unions: unions}
				continue
			}
			b := c.report(!deferred, use.tool.at("strict"), "strict-limit",
				"with this tool the request has %d %s, and may have %d", count, what, limit)
			if !deferred {
				b.mend("turned strict off", b.where.drop)
			}
		}
	}
}
