package jsontree

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A Decoder reads the tokens of JSON that is in memory. A new one would take more
// memory than a usual message does, so each is used again.
type Decoder struct {
	jsontext.Decoder
	source bytes.Buffer // jsontext reads this type without copying
}

var decoders = sync.Pool{New: func() any { return new(Decoder) }}

// NewDecoder returns a decoder of data, which the caller releases when done.
func NewDecoder(data []byte, opts ...jsontext.Options) *Decoder {
	d := decoders.Get().(*Decoder)
	d.source = *bytes.NewBuffer(data)
	d.Reset(&d.source, opts...)
	return d
}

// Release ends the use of the decoder and of its tokens.
func (d *Decoder) Release() {
	d.source = bytes.Buffer{}
	d.Reset(&d.source) // or the pool would keep the data
	decoders.Put(d)
}
