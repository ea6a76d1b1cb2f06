package mcpauth

import (
	"context"
	"net/http"
	"os"
	"strings"
)

// Some servers list their tools to anyone and challenge only a call, or want a wider
// scope for one. A sign-in makes no calls, so it needs the challenge that a call has met.

func (c *Client) challengePath() string { return c.path() + ".challenge" }

func (c *Client) keepChallenge(resp *http.Response) {
	if c.cfg.Dir == "" {
		return
	}
	if err := os.MkdirAll(c.cfg.Dir, 0o700); err == nil {
		// The caller is told to sign in either way.
		_ = os.WriteFile(c.challengePath(), []byte(challengeOf(resp)), 0o600)
	}
}

func challengeOf(resp *http.Response) string {
	return strings.Join(resp.Header.Values("WWW-Authenticate"), ", ")
}

// AnswerKeptChallenge signs in for the last challenge that found nobody to ask,
// unless the sign-in that the client has just made covers it.
func (c *Client) AnswerKeptChallenge(ctx context.Context) error {
	if err := c.lock(ctx); err != nil {
		return err
	}
	defer c.unlock()
	challenge, err := os.ReadFile(c.challengePath())
	if c.cfg.Dir == "" || err != nil {
		return nil
	}
	if c.grant == nil || strings.Contains(string(challenge), insufficientScope) {
		resp := &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{}, Body: http.NoBody}
		if len(challenge) > 0 {
			resp.Header.Set("WWW-Authenticate", string(challenge))
		}
		if err := c.signIn(ctx, resp); err != nil {
			return err
		}
	}
	return os.Remove(c.challengePath())
}
