//go:build unix

package private

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

func TestFolderMustBeTheUsersAlone(t *testing.T) {
	spoilers := map[string]func(base, folder string) error{
		"open to others":        func(_, folder string) error { return os.Chmod(folder, 0o750) },
		"parent open to others": func(base, _ string) error { return os.Chmod(filepath.Dir(base), 0o777) },
		"a link": func(base, folder string) error {
			_ = os.Remove(folder)
			return os.Symlink(base, folder)
		},
	}
	if os.Geteuid() == 0 {
		spoilers["another user's"] = func(_, folder string) error { return os.Chown(folder, 12345, -1) }
	}
	for name, spoil := range spoilers {
		t.Run(name, func(t *testing.T) {
			base := filepath.Join(t.TempDir(), "base")
			_ = os.Chmod(filepath.Dir(base), 0o700)
			folder, err := Folder(base, "a")
			if err != nil || spoil(base, folder) != nil {
				t.Fatal(err)
			}
			if _, err := Folder(base, "a"); err == nil {
				t.Error("it was accepted")
			}
		})
	}
}

func TestModulesAreRestoredAndNamedByContent(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	first, _ := Modules("hook", map[string]string{"a.py": "one"})
	_ = os.WriteFile(filepath.Join(first, "a.py"), []byte("changed"), 0o600)
	again, _ := Modules("hook", map[string]string{"a.py": "one"})
	other, _ := Modules("hook", map[string]string{"a.py": "two"})
	if again != first || other == first || testkit.Read(t, filepath.Join(first, "a.py")) != "one" {
		t.Errorf("folders %s, %s and %s", first, again, other)
	}
}
