package toolcrib

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// ErrNotWhole reports an audit record whose input or facts were masked, cut or erased.
var ErrNotWhole = errors.New("the record does not hold the whole call")

// Rejudge is [Crib.Explain] for the call of an audit record, made by its caller through
// its door. What a tool's Inspect said then is taken from the record, since it may rest on
// state that is gone. The guard of toolcrib's own files is not asked.
func (d Door) Rejudge(ctx context.Context, record *AuditRecord) (Decision, *Request, error) {
	if record.Masked || record.Cut || record.Erased {
		return Decision{}, nil, ErrNotWhole
	}
	entry := d.Tool(record.Tool)
	if entry == nil {
		_, entry = d.catalog.Load().contentEntry(record.Tool)
	}
	if entry == nil {
		return Decision{}, nil, ErrUnknownTool
	}
	input, invalid := entry.prepare(record.Input)
	if invalid != nil {
		return Decision{}, nil, invalid
	}
	j := &judgment{entry: entry, input: input, inspection: record.inspection()}
	j.call = Call{
		Tool:      record.Tool,
		Input:     input.Append(make([]byte, 0, len(record.Input))),
		Run:       record.Run,
		Door:      record.Door,
		Caller:    Caller{ID: record.Caller, Groups: record.Groups, Client: record.Client},
		Untrusted: record.Untrusted,
	}
	if entry.Inspect == nil {
		j.inspection, _ = d.inspect(entry, &j.call, input) // only a tool's Inspect refuses
	}
	return d.policyDecision(ctx, j), j.request(), nil
}

func (record *AuditRecord) inspection() Inspection {
	inspection := Inspection{Effect: record.Effect, Facts: record.Facts, Partial: record.Partial}
	if record.Place != nil {
		inspection.Place = *record.Place
	}
	if len(record.Gaps) > 0 {
		inspection.Gaps = map[string]string{}
	}
	for _, name := range record.Gaps {
		inspection.Gaps[name] = ""
	}
	return inspection
}

func gapNames(gaps map[string]string) []string {
	if len(gaps) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(gaps))
}

// recordedPlace returns the place of a call as its record keeps it, or nil if the tool gave none.
func (c *core) recordedPlace(j *judgment) *Place {
	place := &j.inspection.Place
	if place.Dir == "" && len(place.Trees) == 0 {
		return nil
	}
	masked := *place
	masked.Trees = slices.Clone(place.Trees)
	for i, tree := range place.Trees {
		masked.Trees[i] = c.maskText(tree)
	}
	return &masked
}
