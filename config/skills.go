package config

import "context"

type skillsSection struct{}

func openSkills(context.Context, *build) error { return nil }
