package eval

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML. A case fails if any of its trials is
// wrong, and is an error if none could be scored.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: "toolcrib eval"}
	for _, c := range r.Cases {
		test := junitCase{Name: c.Name, Class: c.expected()}
		t := c.tally()
		detail := strings.Join(c.mistakes(), "\n")
		if t.total == 0 {
			test.Error = &junitNote{"no trial was scored", detail}
			suite.Errors++
		} else if t.count < t.total {
			test.Failure = &junitNote{fmt.Sprintf("%d of %d right; expected %s", t.count, t.total, c.expected()), detail}
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, test)
	}
	if c := r.Comparison; c != nil {
		test := junitCase{Name: "no regression", Class: "baseline"}
		if c.Verdict == Regression {
			test.Failure = &junitNote{Message: c.String()}
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, test)
	}
	suite.Tests = len(suite.Cases)
	data, err := xml.MarshalIndent(suite, "  ", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, data)
	return err
}
