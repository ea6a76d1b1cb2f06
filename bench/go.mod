module github.com/toolcrib/toolcrib/bench

go 1.26.0

require github.com/toolcrib/toolcrib v0.0.0

require (
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/term v0.49.0 // indirect
	golang.org/x/text v0.45.0 // indirect
)

replace github.com/toolcrib/toolcrib => ..
