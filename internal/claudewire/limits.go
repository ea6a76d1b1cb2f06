package claudewire

const (
	// MaxRequestBytes is the largest body that the API takes.
	MaxRequestBytes = 32 << 20
	// MaxRepairBytes is the largest body that claude.Repair reads. It is above the
	// API's limit, since scaling images can bring a body under that.
	MaxRepairBytes = 4 * MaxRequestBytes
	// DefaultMaxText is the most text of one result that the model reads at once, in bytes.
	DefaultMaxText = 50_000
)
