package cli

import "github.com/toolcrib/toolcrib/cmd/toolcrib/internal/export"

// telemetry starts the exporters the first time, so that other commands pay nothing.
func (a *app) telemetry() *export.Exporters {
	if a.exporters == nil {
		a.exporters = export.Start(version(), false, a.log)
	}
	return a.exporters
}

func (a *app) flushTelemetry() {
	if a.exporters != nil {
		a.exporters.Flush()
	}
}
