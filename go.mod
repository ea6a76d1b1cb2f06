module github.com/toolcrib/toolcrib

go 1.26.0

require github.com/go-json-experiment/json v1.27.2

require (
	github.com/blevesearch/snowballstem v0.9.0
	github.com/dlclark/regexp2 v1.12.0
	github.com/santhosh-tekuri/jsonschema/v6 v6.0.3
	golang.org/x/sys v0.51.0
	golang.org/x/text v0.45.0
)
