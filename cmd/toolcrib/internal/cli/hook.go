package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/configpath"
	"github.com/toolcrib/toolcrib/internal/hook"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const (
	maxHookEvent = 64 * textfile.MiB
	// defaultHookWait is below the minute after which some versions of Claude Code give up on a hook.
	defaultHookWait = 45 * time.Second
	maxHookWait     = 24 * time.Hour
	// hookMargin is what Claude Code gives the hook beyond its wait.
	hookMargin    = time.Minute
	tokenVariable = hook.TokenVariable
)

func init() { register(hookCommand) }

type hookJob struct {
	*app
	url, tokenFile string
	servers        []string
	wait           time.Duration
	waitGiven      bool
}

func hookCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Answer one Claude Code hook event from stdin",
		Long: `Put Claude Code's own calls, such as Bash and Edit, through policy, approval and
audit. --print-settings prints what to paste into Claude Code's settings.json.

The rules come from the -c files and your own file, or from the server at --url.
./toolcrib.yaml is never read, and no server is started. Where no rule matches, the
hook says nothing. If it cannot decide, it blocks the call.`,
		Example: `  toolcrib hook -c toolcrib.yaml --print-settings
  toolcrib hook --url https://tools.example.com --token-file ~/.toolcrib-token --print-settings`,
		Args: cobra.NoArgs,
	}
	j := &hookJob{app: a}
	flags := cmd.Flags()
	flags.StringVar(&j.url, "url", "", "ask the toolcrib serve at `URL`, with the token in $"+tokenVariable)
	flags.StringVar(&j.tokenFile, "token-file", "", "read that token from `FILE` instead")
	flags.DurationVar(&j.wait, "wait", defaultHookWait, "the `TIME` that a call waits for named approvers; without --url, serve.hold is the default")
	flags.StringArrayVar(&j.servers, "mcp-server", nil, "the `NAME` of this toolcrib among Claude Code's MCP servers, if it is not found; may repeat")
	settings := flags.Bool("print-settings", false, "print Claude Code's settings for this hook, and read no event")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		j.waitGiven = flags.Changed("wait")
		switch {
		case j.url != "" && len(a.configs) > 0:
			return usagef("--url and -c each say where the rules are; give one")
		case j.url == "" && (j.tokenFile != "" || flags.Changed("url")):
			return usagef("give the server's URL with --url")
		case j.wait < 0 || j.wait > maxHookWait:
			return usagef("--wait must be between 0s and %v", maxHookWait)
		}
		for i, path := range a.configs {
			a.configs[i] = absolute(path)
		}
		if *settings {
			return j.printSettings(cmd.Context())
		}
		return j.answer(cmd.Context())
	}
	return cmd
}

func (j *hookJob) answer(ctx context.Context) error {
	data, err := textfile.Read(textfile.Stdin, j.input(ctx), maxHookEvent)
	if err != nil {
		return blocked(err)
	}
	event, err := hook.ParseEvent(data)
	if err != nil {
		return blocked(err)
	}
	if !slices.Contains(hook.Events, event.Name) {
		return nil
	}
	// The hook must give up first, since Claude Code may let a call run whose hook times out.
	ctx, cancel := context.WithTimeout(ctx, j.wait+hookMargin/2)
	defer cancel()
	var answer *hook.Answer
	err = j.withClient(ctx, func(client *hook.Client) (err error) {
		answer, err = client.Handle(ctx, event)
		return err
	})
	switch {
	case err != nil && event.Name == hook.PreToolUse:
		return blocked(err)
	case err != nil:
		err = errors.Join(err, j.backlog().Keep(event))
		return &exitError{exitFailure, fmt.Errorf("the outcome of the call is not recorded yet: %v", err)}
	case answer == nil:
		return nil
	}
	return j.stdout.jsonLine(answer)
}

// blocked has the one exit status by which a hook stops a call. Its cause is left out of
// the chain, where it could choose another.
func blocked(err error) error {
	return usagef("the call is blocked, because it could not be judged: %v", err)
}

func (j *hookJob) backlog() hook.Backlog {
	// Only a call's own caller can end it, so each has its own backlog.
	caller := j.tokenFile
	if j.url != "" && caller == "" {
		caller = os.Getenv(tokenVariable)
	}
	return hook.BacklogFor(append([]string{j.url, caller}, j.configs...))
}

// withClient calls use with a client of the server, or else of the local store.
func (j *hookJob) withClient(ctx context.Context, use func(*hook.Client) error) error {
	client := &hook.Client{
		Project: os.Getenv("CLAUDE_PROJECT_DIR"),
		Servers: hook.Servers{Names: j.servers, Usual: "toolcrib", Configs: j.configs, URL: j.url},
		Backlog: j.backlog(),
		Wait:    j.wait,
	}
	if j.url != "" {
		if err := j.connect(client); err != nil {
			return err
		}
		return use(client)
	}
	cfg, err := j.loadFiles("")
	if err != nil {
		return err
	}
	if len(cfg.Files()) == 0 {
		return usagef("the hook reads no file from the folder that it runs in; name one with -c FILE, or a server with --url")
	}
	return j.withConfig(ctx, cfg, &config.OpenOptions{StoreOnly: true, Admitting: true}, func(crib *config.Crib) error {
		client.Send = func(ctx context.Context, message *hook.Message) (hook.Verdict, error) {
			verdict, err := hook.Judge(ctx, crib.Crib, message)
			if verdict.Approval != "" && crib.DB() == nil {
				return verdict, errors.New("it needs an approver, who cannot see a store in memory")
			}
			return verdict, err
		}
		client.OwnFiles = crib.OwnFiles()
		client.Servers.Usual = crib.ServerOptions().Name
		client.HowToApprove = func(id string) string {
			approval, err := crib.Approval(ctx, id)
			if err != nil {
				approval = toolcrib.Approval{ID: id} // the command itself then says whom it needs
			}
			return "run: " + j.verdictCommand("approve", approval)
		}
		if !j.waitGiven {
			client.Wait = crib.ServerOptions().Hold
		}
		return use(client)
	})
}

// connect points a client at the server.
func (j *hookJob) connect(client *hook.Client) error {
	token := os.Getenv(tokenVariable)
	if j.tokenFile != "" {
		content, err := textfile.Read(absolute(j.tokenFile), nil, 64*textfile.KiB)
		if err != nil {
			return err
		}
		token = string(content)
		client.OwnFiles = append(client.OwnFiles, absolute(j.tokenFile))
	}
	remote, err := hook.NewRemote(j.url, strings.TrimSpace(token))
	if err != nil {
		return &exitError{exitUsage, err}
	}
	for _, find := range []func() (string, error){configpath.StateDir, configpath.UserDir} {
		if dir, err := find(); err == nil {
			client.OwnFiles = append(client.OwnFiles, dir)
		}
	}
	client.Send = remote.Send
	client.Elsewhere = true
	client.HowToApprove = func(id string) string { return "approve " + id + " in toolcrib's console." }
	return nil
}
