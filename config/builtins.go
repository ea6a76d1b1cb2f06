package config

import "context"

type builtinsSection struct{}

func openBuiltins(context.Context, *build) error { return nil }
