package config

import (
	"time"

	"github.com/toolcrib/toolcrib/internal/textfile"
)

type retentionSection struct {
	Retention retentionSettings `json:"retention" desc:"How long serve and console keep what is stored. Default: for ever."`
}

// A field is nil if it is left out, so that 0 can switch off what a farther file sets.
type retentionSettings struct {
	Runs  *textfile.Duration `json:"runs" desc:"Runs are deleted this long after their last change, such as 90d. 0 keeps them."`
	Audit *textfile.Duration `json:"audit" desc:"Audit records are deleted at this age, such as 365d. 0 keeps them."`
}

// Retention says how long stored things are kept. Zero means for ever.
type Retention struct {
	Runs  time.Duration // from a run's last change
	Audit time.Duration
}

// Retention returns the setting of that name. A [Crib] deletes nothing by itself:
// the commands serve and console apply the setting, with agent.Prune and store.DB.Prune.
func (c *Config) Retention() Retention {
	nearest := func(field func(*file) *textfile.Duration) time.Duration {
		if age, _ := nearestSet(c.files, field); age != nil {
			return time.Duration(*age)
		}
		return 0
	}
	return Retention{
		Runs:  nearest(func(f *file) *textfile.Duration { return f.Retention.Runs }),
		Audit: nearest(func(f *file) *textfile.Duration { return f.Retention.Audit }),
	}
}
