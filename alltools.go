package toolcrib

import "slices"

// AllTools is like [Crib.Tools], and includes those that policy hides.
func (c *Crib) AllTools() []*Entry { return slices.Clone(c.catalog.Load().entries) }
