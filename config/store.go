package config

import "context"

type storeSection struct{}

// storeState is what a [Crib] keeps of this section.
type storeState struct{}

func openStore(context.Context, *build) error { return nil }
