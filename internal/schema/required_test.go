package schema_test

import (
	"testing"

	"github.com/toolcrib/toolcrib/internal/schema"
)

func TestAMisnamedRequirement(t *testing.T) {
	const open = `{"type":"object","properties":{"title":{"type":"string"},"severity":{"type":"string"}},`
	const closed = open + `"additionalProperties":false,`
	for _, c := range [][2]string{
		{closed + `"required":["titel","severity"]}`, `/required/0: "titel" is required, but there is no such property; did you mean "title"?`},
		{closed + `"required":["title","x"]}`, `/required/1: "x" is required, but there is no such property; add it`},
		{open + `"required":["Title"]}`, `did you mean "title"?`},
		{field(closed + `"required":["titel"]}`), "/properties/a/required/0: "},
		{closed + `"anyOf":[{"required":["title"]},{"required":["severty"]}]}`, "/anyOf/1/required/0: "},
		{closed + `"dependentRequired":{"title":["severty"]}}`, "/dependentRequired/title/0: "},
		{closed + `"patternProperties":{"^x_":{}},"required":["x_a","titel"]}`, "/required/1: "},
		{closed + `"patternProperties":{"^x_":{}},"required":["x_a"]}`},
		{closed + `"not":{"required":["titel"]}}`},
		{open + `"required":["customer"]}`},
		{open + `"additionalProperties":{"type":"string"},"required":["titles"]}`},
		{open + `"allOf":[{"properties":{"titles":{}}}],"required":["titles"]}`},
	} {
		adapt(t, c[0])
		if _, err := schema.Compile([]byte(c[0])); c[1] != "" {
			wantError(t, err, c[1])
		} else if err != nil {
			t.Errorf("%s: %v", c[0], err)
		}
	}
	_, _, err := schema.Strict([]byte(open + `"required":["customer"]}`))
	wantError(t, err, `requires "customer", which is not among its properties`)
}
