package config

import "context"

type policySection struct{}

func openPolicy(context.Context, *build) error { return nil }
