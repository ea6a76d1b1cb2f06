package claude

import "github.com/tidwall/gjson"

// Usage counts tokens. All input is the sum of Input, CacheRead and CacheWrite.
type Usage struct {
	Input       int `json:"input_tokens"`
	Output      int `json:"output_tokens"`
	CacheRead   int `json:"cache_read_input_tokens"`
	CacheWrite  int `json:"cache_creation_input_tokens"`
	WebSearches int `json:"web_search_requests,omitempty"`
}

// Total returns all tokens, in and out.
func (u Usage) Total() int { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

// Plus returns the sum of two counts.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		Input:       u.Input + v.Input,
		Output:      u.Output + v.Output,
		CacheRead:   u.CacheRead + v.CacheRead,
		CacheWrite:  u.CacheWrite + v.CacheWrite,
		WebSearches: u.WebSearches + v.WebSearches,
	}
}

// update overwrites the counts that an event has, since each is cumulative.
func (u *Usage) update(usage gjson.Result) {
	usage.ForEach(func(key, value gjson.Result) bool {
		var count *int
		switch key.Str {
		case "input_tokens":
			count = &u.Input
		case "output_tokens":
			count = &u.Output
		case "cache_read_input_tokens":
			count = &u.CacheRead
		case "cache_creation_input_tokens":
			count = &u.CacheWrite
		case "server_tool_use":
			count = &u.WebSearches
			value = value.Get("web_search_requests")
		}
		if count != nil && value.Type == gjson.Number {
			*count = int(value.Int())
		}
		return true
	})
}
