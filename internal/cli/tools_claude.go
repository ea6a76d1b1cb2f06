package cli

import (
	"context"
	"encoding/json"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/config"
)

// claudeTools returns the tools array of a Messages request.
func claudeTools(ctx context.Context, crib *config.Crib) (json.RawMessage, error) {
	box := claude.Render(crib.Tools(ctx), nil)
	for _, problem := range box.Problems {
		crib.Logger().Warn(problem.String())
	}
	return box.JSON(), nil
}
