package schema_test

import (
	"encoding/json"
	"errors"
	"math/big"
	"net/netip"
	"testing"

	"github.com/toolcrib/toolcrib/internal/schema"
)

// period is a struct whose decoder adds a check, and quotes its input.
type period struct {
	From int `json:"from"`
}

func (*period) UnmarshalJSON(data []byte) error { return errors.New("refused " + string(data)) }

type order struct {
	Total  *big.Float              `json:"total"`
	Lines  []struct{ Count int64 } `json:"lines"`
	Hosts  map[string][]netip.Addr `json:"hosts"`
	Owners map[netip.Addr]string   `json:"owners"`
	Quoted int8                    `json:"quoted,string"`
	Key    []byte                  `json:"key"`
	Period period                  `json:"period"`
	Extra  any                     `json:"extra"`
}

func TestDecodeNamesTheFieldAndNotTheValue(t *testing.T) {
	for input, want := range map[string]string{
		`{"quoted":"1","total":"98,765"}`:                        "total: is not a valid Float",
		`{"lines":[{"Count":1},{"count":99999999999999999999}]}`: "lines[1].count: is not a valid int64",
		`{"hosts":{"a":["::1","hunter2"]}}`:                      "hosts.a[1]: is not a valid Addr",
		`{"owners":{"hunter2":"a"}}`:                             "owners: has a key that is not a valid Addr",
		`{"quoted":"300"}`:                                       "quoted: is not a valid int8",
		`{"key":"hunter2!"}`:                                     "key: is not valid base64",
		`{"period":{"from":7}}`:                                  "period: is not a valid period",
		`["hunter2"]`:                                            "the input is not a valid order",
		`hunter2`:                                                "the input is not valid JSON",
	} {
		err := schema.Decode([]byte(input), new(order))
		if _, ok := errors.AsType[schema.Faults](err); !ok || err.Error() != want {
			t.Errorf("%s: got %v; want %s", input, err, want)
		}
	}
}

func TestDecodeKeepsDigits(t *testing.T) {
	var got order
	if err := schema.Decode([]byte(`{"extra":12345678901234567891}`), &got); err != nil {
		t.Fatal(err)
	}
	if got.Extra != json.Number("12345678901234567891") {
		t.Errorf("got %#v", got.Extra)
	}
}
