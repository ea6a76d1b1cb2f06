package schema_test

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/schema"
)

type colour string

func (colour) JSONSchema() json.RawMessage { return []byte(`{"type":"string","enum":["red"]}`) }

// holding returns a struct type with one field, F.
func holding[T any](tag string) reflect.Type {
	return reflect.StructOf([]reflect.StructField{{Name: "F", Type: reflect.TypeFor[T](), Tag: reflect.StructTag(tag)}})
}

func infer(t *testing.T, typ reflect.Type) string {
	t.Helper()
	raw, err := schema.Infer(typ)
	if err != nil {
		t.Fatal(err)
	}
	mustBeAcceptable(t, compile(t, string(raw)))
	return string(raw)
}

func TestInferField(t *testing.T) {
	for _, c := range []struct {
		typ      reflect.Type
		want     string
		optional bool
	}{
		{holding[string](`desc:"One, two." enum:"a, b"`), `{"type":"string","description":"One, two.","enum":["a","b"]}`, false},
		{holding[*string](`format:"email" min:"1" pattern:"\\d" secret:"true"`), `{"type":"string","format":"email","minLength":1,"pattern":"\\d","writeOnly":true}`, true},
		{holding[*bool](`required:"true"`), `{"type":"boolean"}`, false},
		{holding[int](`enum:"1,2" default:"2" example:"1"`), `{"type":"integer","enum":[1,2],"default":2,"examples":[1]}`, true},
		{holding[uint8](`json:",omitzero" max:"9"`), `{"type":"integer","minimum":0,"maximum":9}`, true},
		{holding[int64](`json:",string"`), `{"type":"string","pattern":"^-?[0-9]+$"}`, false},
		{holding[[]string](`enum:"a,b" max:"2" default:"a,b"`), `{"type":"array","items":{"type":"string","enum":["a","b"]},"maxItems":2,"default":["a","b"]}`, true},
		{holding[[2]float64](``), `{"type":"array","items":{"type":"number"},"minItems":2,"maxItems":2}`, false},
		{holding[[]byte](``), `{"type":"string","contentEncoding":"base64"}`, false},
		{holding[map[uint]any](``), `{"type":"object","propertyNames":{"pattern":"^[0-9]+$"},"additionalProperties":true}`, false},
		{holding[time.Time](``), `{"type":"string","format":"date-time"}`, false},
		{holding[time.Duration](`desc:"Wait." max:"1s"`), `{"type":"integer","description":"Wait. In nanoseconds.","maximum":1000000000}`, false},
		{holding[json.RawMessage](``), `{}`, false},
		{holding[json.Number](``), `{"type":"number"}`, false},
		{holding[netip.Addr](``), `{"type":"string"}`, false},
		{holding[colour](`desc:"Paint."`), `{"type":"string","enum":["red"],"description":"Paint."}`, false},
		{holding[big.Int](`min:"1" max:"500"`), `{"type":"integer","minimum":1,"maximum":500}`, false},
		{holding[int](`format:"password"`), `{"type":"integer","format":"password"}`, false},
		{holding[string](`jsonschema:"the city, as in a = b"`), `{"type":"string","description":"the city, as in a = b"}`, false},
		{holding[string](`jsonschema_description:"A, b."`), `{"type":"string","description":"A, b."}`, false},
		{holding[string](`jsonschema:"Theirs." desc:"Ours."`), `{"type":"string","description":"Ours."}`, false},
		{holding[*string](`jsonschema:"required,enum=c,enum=f,description=The unit, in short, maxLength=1"`), `{"type":"string","enum":["c","f"],"description":"The unit, in short","maxLength":1}`, false},
		{holding[string](`jsonschema:"pattern=^a{1\\,3}$,writeOnly=true,title=T,type=string"`), `{"type":"string","pattern":"^a{1,3}$","writeOnly":true,"title":"T"}`, false},
		{holding[int](`jsonschema:"minimum=1,exclusiveMaximum=9,default=2,example=3,example=4"`), `{"type":"integer","minimum":1,"exclusiveMaximum":9,"default":2,"examples":[3,4]}`, true},
		{holding[[]int](`jsonschema:"minItems=1,uniqueItems=true,maximum=5,default=1,default=2"`), `{"type":"array","items":{"type":"integer","maximum":5},"minItems":1,"uniqueItems":true,"default":[1,2]}`, true},
		{holding[*int](`jsonschema:"required,nullable"`), `{"type":["integer","null"]}`, false},
	} {
		s := parse(t, infer(t, c.typ))
		if got := s.Get("properties").Get("F").Bytes(); string(got) != c.want || (s.Get("required") == nil) != c.optional {
			t.Errorf("%s: got %s; want %s", c.typ, s.Bytes(), c.want)
		}
	}
}

type (
	left struct {
		Tie, Deep string
		Named     bool `json:"Tagged"`
	}
	Right struct{ Tie, Tagged, Behind string }
	outer struct {
		First int `json:"first"`
		left
		*Right
		Deep    float64
		Skipped int `json:"-"`
		Hidden  int `jsonschema:"-"`
	}
	node struct {
		Next *node `json:"next" desc:"The rest."`
	}
)

type checked struct {
	N int `json:"n"`
}

func (*checked) UnmarshalJSON([]byte) error { return nil }

func TestInferStructs(t *testing.T) {
	const next = `{"type":"object","properties":{"next":{"$ref":"#/$defs/node","description":"The rest."}},"additionalProperties":false`
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[*outer](): `{"type":"object","properties":{"first":{"type":"integer"},"Tagged":{"type":"boolean"},"Behind":{"type":"string"},` +
			`"Deep":{"type":"number"}},"required":["first","Tagged","Deep"],"additionalProperties":false}`,
		reflect.TypeFor[node]():            next + `,"$defs":{"node":` + next + `}}}`,
		reflect.TypeFor[json.RawMessage](): `{"type":"object","additionalProperties":true}`,
		reflect.TypeFor[checked]():         `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`,
	} {
		if got := infer(t, typ); got != want {
			t.Errorf("%s:\n got %s\nwant %s", typ, got, want)
		}
	}
}

func TestInferErrors(t *testing.T) {
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[[]int]():                          "must be a struct or a map",
		holding[[]chan int](``):                           "field F: JSON cannot be decoded into chan int",
		holding[error](``):                                "cannot be decoded into error",
		holding[map[bool]int](``):                         "bool keys",
		holding[int](`enum:"1,x"`):                        `field F: tag enum:"1,x": "x" is not an integer`,
		holding[uint8](`max:"300"`):                       "out of the field's range",
		holding[string](`min:"3" max:"2"`):                "no value between",
		holding[bool](`min:"1"`):                          "applies only to",
		holding[big.Float](`max:"500"`):                   "does not apply to big.Float, which decodes itself",
		holding[**big.Rat](`max:"500"`):                   "decodes itself",
		holding[time.Time](`min:"1"`):                     "decodes itself",
		holding[[]byte](`max:"4"`):                        "sent as base64",
		holding[[2]int](`max:"4"`):                        "applies only to",
		holding[Right](`max:"4"`):                         "applies only to",
		holding[int](`json:",string" max:"4"`):            "the string option",
		holding[time.Time](`format:"date"`):               "decodes only from a date-time",
		holding[[]*time.Time](`jsonschema:"format=date"`): "decodes only from a date-time",
		holding[int](`format:"email"`):                    "applies only to strings",
		holding[node](`pattern:"a"`):                      "applies only to strings",
		holding[string](`format:"emial"`):                 "cannot be enforced",
		holding[netip.Addr](`default:"home"`):             "cannot be decoded into netip.Addr",
		holding[[]netip.Addr](`enum:"::1,home"`):          "cannot be decoded into",
		holding[big.Float](`jsonschema:"maximum=500"`):    "applies only to numbers",
		holding[int](`jsonschema:"maxLength=5"`):          "applies only to strings",
		holding[int](`jsonschema:"type=string"`):          "is not the type of int",
		holding[int](`jsonschema:"oneof_required=a"`):     "not a supported keyword",
		holding[string](`jsonschema:"pattern=a{1,3}"`):    "write a comma as",
		holding[int](`jsonschema_extras:"a=b"`):           "is not supported",
		reflect.TypeFor[struct {
			Right `secret:"true"`
		}](): "does not apply to an embedded struct",
		holding[string](`pattern:"\d+"`):      "each backslash doubled",
		holding[string](`pattern:"("`):        "not a regular expression",
		holding[string](`secret:"yes"`):       `must be "true" or "false"`,
		holding[string](`json:"f",desc:"D."`): "tag desc is malformed",
	} {
		_, err := schema.Infer(typ)
		wantError(t, err, want)
	}
}

func TestEveryFormatOfATagIsEnforced(t *testing.T) {
	_, err := schema.Infer(holding[string](`format:"unknown"`))
	_, formats, _ := strings.Cut(err.Error(), "one of ")
	for format := range strings.SplitSeq(formats, ", ") {
		s := compile(t, infer(t, holding[string](`format:"`+format+`"`)))
		if _, err := s.Prepare([]byte(`{"F":"( {%\\"}`)); err == nil {
			t.Errorf("the format %s is not enforced", format)
		}
	}
}
