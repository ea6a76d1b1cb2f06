package cli

import (
	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/config"
)

func init() { register(schemaCommand) }

func schemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the configuration, for editors",
		Long: `Print the JSON Schema with which an editor completes and checks toolcrib.yaml.
Save it beside that file, and make this the file's first line:

  # yaml-language-server: $schema=toolcrib.schema.json`,
		Example: "  toolcrib schema > toolcrib.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.stdout.Write(config.Schema())
			return err
		},
	}
}
