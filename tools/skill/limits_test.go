package skill_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/skill"
)

func TestLinksInACircleAreFollowedOnce(t *testing.T) {
	dir := t.TempDir()
	cribtest.Write(t, dir, map[string]string{"refunds/SKILL.md": "---\nname: refunds\ndescription: Refunds.\n---\n"})
	for i := range 100 {
		if err := os.Symlink(".", filepath.Join(dir, fmt.Sprint(i))); err != nil {
			t.Skipf("cannot make links here: %v", err)
		}
	}
	if listing, err := skill.Folders(dir).List(t.Context()); err != nil || len(listing.Prompts) != 1 {
		t.Errorf("%d skills, %v", len(listing.Prompts), err)
	}
}

func TestMostSkills(t *testing.T) {
	files := fstest.MapFS{}
	for i := range 1001 {
		if i == 1000 {
			if listing, err := skill.FS(files).List(t.Context()); err != nil || len(listing.Prompts) != 1000 {
				t.Errorf("%d skills, %v", len(listing.Prompts), err)
			}
		}
		files[fmt.Sprint(i, "/SKILL.md")] = &fstest.MapFile{Data: fmt.Appendf(nil, "---\nname: s%d\ndescription: Does it.\n---\n", i)}
	}
	if _, err := skill.FS(files).List(t.Context()); !strings.Contains(fmt.Sprint(err), "more than 1000 skills") {
		t.Errorf("got %v", err)
	}
}
