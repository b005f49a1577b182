//go:build unix

package jobfiles

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/internal/private"
	"github.com/mcpguard/mcp-guard/internal/testkit"
)

func useFolder(t *testing.T, folder string) {
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "TMPDIR"} {
		t.Setenv(name, folder)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantResult(t *testing.T, s *Store, job, want string) {
	t.Helper()
	got, err := s.Result(job)
	if string(got) != want || (err != nil) != (want == "") {
		t.Errorf("result of %s: got %q, %v, want %q", job, got, err, want)
	}
}

func TestOutputIsReadInPages(t *testing.T) {
	useFolder(t, t.TempDir())
	var s Store
	s.AddOutput("a", []byte("01234"))
	s.AddOutput("b", []byte("other"))
	s.AddOutput("a", []byte("56789"))
	for offset, want := range map[int64]string{0: "0123", 3: "3456", 8: "89", 10: "", 99: ""} {
		got, size, path, err := s.Output("a", offset, 4)
		if string(got) != want || size != 10 || err != nil || testkit.Read(t, path) != "0123456789" {
			t.Errorf("at %d: got %q of %d, %v, want %q", offset, got, size, err, want)
		}
	}
	got, size, path, err := s.Output("silent", 0, 4)
	if got != nil || size != 0 || path != "" || err != nil {
		t.Errorf("with no output: got %q of %d in %q, %v", got, size, path, err)
	}
}

func TestGuardsDoNotShareFiles(t *testing.T) {
	useFolder(t, t.TempDir())
	var first, second Store
	first.SaveResult("a", []byte("1"))
	second.SaveResult("a", []byte("2"))
	wantResult(t, &first, "a", "1")
	wantResult(t, &second, "a", "2")
}

func TestForgetRemovesFilesOnlyIfAsked(t *testing.T) {
	useFolder(t, t.TempDir())
	var s Store
	s.AddOutput("a", []byte("output"))
	s.SaveResult("a", []byte("1"))
	for _, step := range []struct {
		remove bool
		left   int
	}{{false, 2}, {true, 0}} {
		s.Forget("a", step.remove)
		files, err := filepath.Glob(s.prefix + "*")
		if err != nil || len(files) != step.left {
			t.Errorf("with removeFiles %v: %v are left, %v", step.remove, files, err)
		}
	}
}

func TestResultStaysInMemoryWithoutAFolder(t *testing.T) {
	useFolder(t, testkit.Write(t, "file", "", 0o600))
	var s Store
	s.AddOutput("a", []byte("output"))
	s.SaveResult("a", []byte("1"))
	_, _, _, err := s.Output("a", 0, 10)
	if err == nil {
		t.Error("the loss of the output is not reported")
	}
	wantResult(t, &s, "a", "1")
	s.Forget("a", true)
	wantResult(t, &s, "a", "")
}

func TestOutputHasNoGapAfterAFailure(t *testing.T) {
	useFolder(t, t.TempDir())
	var s Store
	s.AddOutput("a", []byte("first"))
	folder := filepath.Dir(s.prefix)
	must(t, os.Rename(folder, folder+".away"))
	s.AddOutput("a", []byte("second"))
	must(t, os.Rename(folder+".away", folder))
	s.AddOutput("a", []byte("third"))
	got, _, _, err := s.Output("a", 0, 100)
	if string(got) != "first" || err == nil {
		t.Errorf("got %q, %v, want the first part and an error", got, err)
	}
}

func TestOnlyOldCollectedJobsOfEndedGuardsAreCleared(t *testing.T) {
	useFolder(t, t.TempDir())
	var ended, living, later Store
	then := time.Now().Add(-private.KeepFor - time.Hour)
	for _, s := range []*Store{&ended, &living} {
		s.AddOutput("unseen", []byte("output"))
		s.SaveResult("unseen", []byte("run-1"))
		s.SaveResult("seen", []byte("run-2"))
		s.Collected("seen")
	}
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(ended.prefix), "*"))
	for _, file := range files {
		must(t, os.Chtimes(file, then, then))
	}
	ended.SaveResult("recent", []byte("run-3"))
	ended.Collected("recent")
	ended.release()
	later.AddOutput("a", []byte("output"))
	wantResult(t, &ended, "seen", "")
	wantResult(t, &ended, "unseen", "run-1")
	wantResult(t, &ended, "recent", "run-3")
	wantResult(t, &living, "seen", "run-2")
	testkit.Contains(t, testkit.Read(t, ended.prefix+"unseen.log"), "output")
	if got := InUncollected(regexp.MustCompile(`run-\d`)); len(got) != 1 || !got["run-1"] {
		t.Errorf("in uncollected results: got %v, want run-1 alone", got)
	}
}
