package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { testCommands["browse"] = browse }

// browse URL SIGN-IN PAGE [FORM] signs in to a console with a form, gets or posts to a
// page, and prints the status and the body.
func browse(ts *testscript.TestScript, _ bool, args []string) {
	jar, _ := cookiejar.New(nil)
	client := &http.Client{Jar: jar}
	post := func(page, query string) (*http.Response, error) {
		form, err := url.ParseQuery(query)
		ts.Check(err)
		return client.PostForm(args[0]+page, form)
	}
	resp, err := post("sign-in", args[1])
	ts.Check(err)
	resp.Body.Close()
	if len(args) > 3 {
		resp, err = post(args[2], args[3])
	} else {
		resp, err = client.Get(args[0] + args[2])
	}
	ts.Check(err)
	defer resp.Body.Close()
	fmt.Fprintln(ts.Stdout(), "status", resp.StatusCode)
	_, err = io.Copy(ts.Stdout(), resp.Body)
	ts.Check(err)
}
