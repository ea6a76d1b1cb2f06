package config

import "context"

type contentSection struct{}

func openContent(context.Context, *build) error { return nil }
