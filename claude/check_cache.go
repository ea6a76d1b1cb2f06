package claude

import (
	"cmp"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const breakpointLimit = 4

// marker notes the cache marker of a tool or block. Where none may be, uncacheable says
// what the owner is.
func (c *checker) marker(owner *node, uncacheable string) {
	if !owner.Get("cache_control").Is(jsontree.Object) {
		return
	}
	s := owner.at("cache_control")
	if uncacheable != "" {
		c.fail(s, "cache-place", "%s cannot carry cache_control", uncacheable).remove().keepsPrefix()
		return
	}
	valid := c.fields(s, "cache_control") && c.oneOf(s.at("type"), "ephemeral") && c.oneOf(s.at("ttl"), "5m", "1h")
	if valid {
		c.markers = append(c.markers, s)
	}
}

func (c *checker) breakpoints() {
	ttl := func(marker *node) string { return cmp.Or(marker.str("ttl"), "5m") }
	explicit := len(c.markers)
	c.marker(c.root, "")
	if explicit > 0 && len(c.markers) > explicit && c.markers[explicit-1].parent == c.lastSeen {
		// Both mark the last block, so they are one breakpoint.
		last := c.markers[explicit-1]
		top := c.markers[explicit]
		if ttl(last) != ttl(top) {
			c.fail(top, "cache-ttl", "the top-level ttl is %s, but the last block's is %s", ttl(top), ttl(last)).remove()
		}
		c.markers = c.markers[:explicit]
	}
	// The earliest are removed, since the later ones cover their prefix too.
	excess := max(0, len(c.markers)-breakpointLimit)
	for _, marker := range c.markers[:excess] {
		c.fail(marker, "cache-count", "the request has %d cache breakpoints, and may have %d",
			len(c.markers), breakpointLimit).remove().keepsPrefix()
	}
	short := false
	for _, marker := range c.markers[excess:] {
		if short && ttl(marker) == "1h" {
			c.fail(marker.at("ttl"), "cache-ttl",
				"a 1h breakpoint cannot follow a 5m one, in the order tools, system, messages").
				mend("made it 5m", marker.at("ttl").putText("5m")).keepsPrefix()
		}
		short = short || ttl(marker) == "5m"
	}
}
