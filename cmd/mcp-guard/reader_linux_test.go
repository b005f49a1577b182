package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

const readsStdin = "is reading the protocol's stdin"

func TestChildThatReadsStdinIsNamedOnce(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	c := actor(t)
	c.Act(`subprocess.run(["wc"])`)
	c.AwaitNoise(readsStdin)
	testkit.Contains(t, c.Noise(), `"wc" (pid `, "</dev/null")
	c.Close()
	equal(t, "number of reports", strings.Count(c.Noise(), readsStdin), 1)
}

func TestTimeoutNamesTheChildThatReadsStdin(t *testing.T) {
	t.Parallel()
	testkit.WithEnoughTime(t, func(limit time.Duration) error {
		c := actor(t, "--timeout", limit.String())
		defer c.Close()
		if failure := c.Failure(c.Act(`subprocess.run(["wc"])`)); !strings.Contains(failure, `hint: the server's child "wc"`) {
			return fmt.Errorf("the error is %q", failure)
		}
		return nil
	})
}

func TestCheckNamesTheChildThatReadsStdin(t *testing.T) {
	t.Parallel()
	testkit.WithEnoughTime(t, func(limit time.Duration) error {
		r, findings, _ := runCheck(t, testkit.Actor(""), "--timeout="+limit.String(), callFlag(`subprocess.run(["wc"], stdout=2); reply()`))
		for _, f := range r.Findings {
			if f.Cause == "child-reads-stdin" && strings.Contains(f.Fix, `"wc"`) {
				return nil
			}
		}
		return fmt.Errorf("the findings are %s", findings)
	})
}
