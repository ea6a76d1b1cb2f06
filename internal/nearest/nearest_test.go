package nearest

import "testing"

func TestName(t *testing.T) {
	known := []string{"cwd", "command", "env", "environment", "name", "namespace", "ask", "message", "url"}
	for word, want := range map[string]string{
		"cmd": "command", "CMD": "command", "msg": "message", "cd": "cwd", "cwf": "cwd", "ENV": "env",
		"nmae": "name", "comand": "command", "uri": "url", "timeout": "", "": "",
	} {
		if got := Name(word, known); got != want {
			t.Errorf("Name(%q) = %q, want %q", word, got, want)
		}
	}
}
