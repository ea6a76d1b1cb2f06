package httptool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/template"
	"github.com/toolcrib/toolcrib/tools/internal/httpcall"
)

// A variable of Request.Credentials becomes a placeholder, so that its value is escaped
// for its place as an input's is. That value replaces any input of the same name.

const variablePrefix = "_toolcrib_variable_"

func placeholderOf(index int) string { return fmt.Sprintf("%s%d", variablePrefix, index) }

func isVariable(part template.Part) bool { return strings.HasPrefix(part.Name, variablePrefix) }

// withPlaceholders returns a request that has a placeholder for each of its variables.
func (r Request) withPlaceholders() *Request {
	if r.Credentials == nil {
		return &r
	}
	var pairs []string
	for i, name := range r.Credentials.Variables {
		placeholder := "{" + placeholderOf(i) + "}"
		inJSON := strings.Trim(string(jsontree.AppendString(nil, name)), `"`)
		pairs = append(pairs, "${"+name+"}", placeholder, "${"+inJSON+"}", placeholder)
	}
	replace := strings.NewReplacer(pairs...).Replace
	r.URL = replace(r.URL)
	r.Body = replace(r.Body)
	r.Query = maps.Clone(r.Query)
	r.Headers = maps.Clone(r.Headers)
	for _, values := range []map[string]string{r.Query, r.Headers} {
		for name, value := range values {
			values[name] = replace(value)
		}
	}
	return &r
}

// callAs runs a call with the credentials of its caller.
func (p *plan) callAs(
	ctx context.Context, call *toolcrib.Call, client *httpcall.Client, provider *credentials.Provider, input *jsontree.Value, harmless bool,
) (toolcrib.Result, error) {
	set, err := httpcall.SetOf(ctx, provider)
	if err != nil {
		return toolcrib.Result{}, err
	}
	addVariables(input, provider, set)
	req, err := p.fill(input)
	if err != nil {
		return toolcrib.Result{}, explainUnfilled(err, provider)
	}
	return client.DoAs(ctx, provider, set, req, harmless, call.Mask)
}

// addVariables puts a caller's values into an input.
func addVariables(input *jsontree.Value, provider *credentials.Provider, set *credentials.Set) {
	input.Members = slices.DeleteFunc(input.Members, func(m jsontree.Member) bool { return strings.HasPrefix(m.Key, variablePrefix) })
	for i, name := range provider.Variables {
		input.Set(placeholderOf(i), jsontree.NewString(set.Values[name]))
	}
}

// explainUnfilled blames the input for a request that could not be filled in, unless err
// names a variable's placeholder: then no other input would help.
func explainUnfilled(err error, provider *credentials.Provider) error {
	for i, name := range slices.Backward(provider.Variables) { // the placeholder of 1 starts that of 10
		if strings.Contains(err.Error(), placeholderOf(i)) {
			return httpcall.Unfit(name, cmp.Or(errors.Unwrap(err), err))
		}
	}
	return toolcrib.Errorf(toolcrib.InvalidInput, "%s", err)
}
