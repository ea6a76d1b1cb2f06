package config

import "context"

type agentSection struct{}

// agentState is what a [Crib] keeps of this section.
type agentState struct{}

func openAgent(context.Context, *build) error { return nil }
