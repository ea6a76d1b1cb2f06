package toolcrib

// NewSmallStore returns a memory store that is full after so many bytes.
func NewSmallStore(room int64) Store { return &memoryStore{room: room} }
