package config

import "context"

type openapiSection struct{}

func openOpenAPI(context.Context, *build) error { return nil }
