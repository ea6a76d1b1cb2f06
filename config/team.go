package config

import "context"

type teamSection struct{}

// teamState is what a [Crib] keeps of this section.
type teamState struct{}

func openTeam(context.Context, *build) error { return nil }
