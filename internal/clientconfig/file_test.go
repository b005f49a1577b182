//go:build unix

package clientconfig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

func openWrapped(t *testing.T, path string) *File {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	file, err := Open(path)
	if err == nil {
		_, err = file.Wrap(guard, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestSaveKeepsLinkAndModeAndAPrivateBackup(t *testing.T) {
	target := testkit.Write(t, "dotfile", shapes[0].before, 0o640)
	link := filepath.Join(t.TempDir(), "mcp.json")
	_ = os.Symlink(target, link)
	backup, err := openWrapped(t, link).Save()
	if err != nil {
		t.Fatal(err)
	}
	stillLinked, _ := os.Readlink(link)
	saved, _ := os.Stat(target)
	kept, _ := os.Stat(backup)
	if stillLinked != target || saved.Mode() != 0o640 || kept.Mode() != 0o600 ||
		testkit.Read(t, target) != shapes[0].after || testkit.Read(t, backup) != shapes[0].before {
		t.Errorf("link to %q, mode %v, backup mode %v", stillLinked, saved.Mode(), kept.Mode())
	}
}

func TestSaveRefusesAFileThatChangedMeanwhile(t *testing.T) {
	path := testkit.Write(t, "mcp.json", shapes[0].before, 0o600)
	file := openWrapped(t, path)
	_ = os.WriteFile(path, []byte("{}"), 0o600)
	_, err := file.Save()
	if left, _ := os.ReadDir(filepath.Dir(path)); err == nil || testkit.Read(t, path) != "{}" || len(left) != 1 {
		t.Fatalf("error %v, files %v", err, left)
	}
	testkit.Contains(t, err.Error(), "changed meanwhile")
}
