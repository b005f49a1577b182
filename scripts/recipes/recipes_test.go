//go:build recipes && linux

package recipes

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

// The flags are unchanged here, and the client has its usual limit of 60 s for each call.
func TestCallOutlastsTheClientsTimeout(t *testing.T) {
	eachRecipe(t, func(t *testing.T, name string) {
		call := testkit.Call{Tool: "simulate", Arguments: testkit.Object{"seconds": 62}, Seconds: 60, Follow: true}
		answer := testkit.Drive(t, "typescript", testkit.Plan{Command: recipe(t, name), Calls: []testkit.Call{call}}).Answers[0]
		testkit.Contains(t, answer.Interim, "Still running", "step 30\n")
		if answer.Text != "finished" {
			t.Errorf("the answer is %+v", answer)
		}
	})
}

func TestClientGoesWithoutKeeper(t *testing.T) {
	for way, leave := range map[string]func(*session) error{
		"stdin closes":  func(s *session) error { return s.Stdin.Close() },
		"ssh is killed": func(s *session) error { return s.Cmd.Process.Kill() },
	} {
		t.Run(way, func(t *testing.T) {
			eachRecipe(t, func(t *testing.T, name string) {
				var flags []string
				if name == plainSSH { // The other recipes have this flag already.
					flags = []string{"--jobs", "--jobs --keep 0"}
				}
				s := connect(t, name, flags...)
				_, solver := s.startJob(t, false)
				if err := leave(s); err != nil {
					t.Fatal(err)
				}
				testkit.Gone(t, s.server, solver)
				switch name {
				case slurm:
					testkit.Until(t, "the end of the Slurm job", func() bool { return queue(t, "--jobs "+s.slurmJob) == "" })
				case allocatedSlurm:
					// The allocation serves the next session.
					next := recipe(t, slurm, "--time=8:00:00", "--jobid="+s.slurmJob)
					testkit.Contains(t, testkit.Start(t, next).Handshake(nil).Call("identify", nil).Text(), " "+s.slurmJob)
				}
			})
		})
	}
}

func TestDetachedProcessOutlivesSSH(t *testing.T) {
	t.Parallel()
	s := connect(t, plainSSH, "--jobs", "--jobs --keep 0")
	_, solver := s.startJob(t, true)
	s.Close()
	testkit.Gone(t, s.server)
	testkit.Contains(t, testkit.Read(t, "/proc/"+solver+"/stat"), "(sleep) S")
}

func TestForce(t *testing.T) {
	eachRecipe(t, func(t *testing.T, name string) {
		s := connect(t, name)
		job, solver := s.startJob(t, false)
		job["force"] = true
		testkit.Contains(t, s.Call("guard_cancel", job).Text(), "started again")
		testkit.Gone(t, s.server, solver)
		server, slurmJob := s.identify(t)
		if server == s.server || slurmJob != s.slurmJob {
			t.Errorf("server %s in Slurm job %s became server %s in %s", s.server, s.slurmJob, server, slurmJob)
		}
	})
}

func TestLargeFramesAndCrash(t *testing.T) {
	eachRecipe(t, func(t *testing.T, name string) {
		c := testkit.Start(t, recipe(t, name)).Handshake(nil)
		// The server's error repeats the name, so this is large in both directions.
		unknown := strings.Repeat("0123456789", 200_000)
		testkit.Contains(t, c.Call(unknown, nil).Text(), unknown)
		testkit.Contains(t, c.Failure(c.Begin("stop", nil)), "status 3", "the matrix is singular")
		if c.Status() != 3 {
			t.Errorf("ssh exited with %d", c.Status())
		}
	})
}

func TestScancel(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t, recipe(t, slurm)).Handshake(nil)
	server, slurmJob, _ := strings.Cut(c.Call("identify", nil).Text(), " ")
	call := c.Begin("relax", testkit.Object{"detach": false})
	c.AwaitNoise(" started")
	shell(t, "scancel "+slurmJob)
	testkit.Contains(t, c.Failure(call), "SIGTERM", " started")
	testkit.Gone(t, server, find(t, `solver (\d+) started`, c.Noise()))
}

// This test is not parallel, as it takes the whole node.
func TestFullQueue(t *testing.T) {
	allocate(t, "ssh login 'salloc --exclusive --no-shell'")

	c := testkit.Start(t, recipe(t, slurm, "--immediate=20", "--immediate=2 --job-name=impatient"))
	if c.Status() == 0 || queue(t, "--name impatient") != "" {
		t.Errorf("ssh exited with %d, and the job is %q", c.Status(), queue(t, "--name impatient"))
	}
	testkit.Contains(t, c.Noise(), "Unable to allocate resources")

	// This is the reason for --immediate.
	c = testkit.Start(t, recipe(t, slurm, "--immediate=20", "--job-name=patient"))
	c.AwaitNoise("queued and waiting")
	_ = c.Cmd.Process.Kill()
	c.Status()
	testkit.Contains(t, queue(t, "--name patient"), "PENDING")
	shell(t, "scancel --name patient")
}

// This test is not parallel, as it changes every login.
func TestShellThatPrints(t *testing.T) {
	const startupFile = "/run/user/.bashrc"
	if err := os.WriteFile(startupFile, []byte("printf 'Welcome! Loading modules...'\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	defer os.Remove(startupFile)
	c := testkit.Start(t, append([]string{testkit.Path("bin/mcp-guard"), "--"}, recipe(t, plainSSH)...)).Handshake(nil)
	testkit.Contains(t, c.Call("identify", nil).Text(), " none")
	c.AwaitNoise("Loading modules...")
}
