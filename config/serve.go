package config

import "context"

type serveSection struct{}

// serveState is what a [Crib] keeps of this section.
type serveState struct{}

func openServe(context.Context, *build) error { return nil }
