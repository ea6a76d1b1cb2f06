package console

import (
	"net/http"
	"strconv"
)

const pageSize = 50

// A pager leads through the numbered pages of a list that is in memory.
type pager struct {
	From, To, Total int
	Previous, Next  string // addresses, or "" at either end
}

// paginate returns the page of all that the request names.
func paginate[T any](r *http.Request, all []T) ([]T, pager) {
	query := r.URL.Query()
	n, _ := strconv.Atoi(query.Get("page")) // anything else is the first
	last := max(1, (len(all)+pageSize-1)/pageSize)
	n = min(max(n, 1), last)
	address := func(page int) string {
		if page < 1 || page > last {
			return ""
		}
		query.Set("page", strconv.Itoa(page))
		return "?" + query.Encode()
	}
	p := pager{
		From:     (n-1)*pageSize + 1,
		To:       min(n*pageSize, len(all)),
		Total:    len(all),
		Previous: address(n - 1),
		Next:     address(n + 1),
	}
	return all[p.From-1 : p.To], p
}
