package report_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/internal/check/report"
	"github.com/mcpguard/mcp-guard/internal/testkit"
)

func TestOnlyASlowStartGetsTheAdviceOfLazy(t *testing.T) {
	for seconds, isSlow := range map[string]bool{"0.25": false, "9.99": false, "10.01": true} {
		took, _ := time.ParseDuration(seconds + "s")
		r := &report.Report{Revision: "2025-11-25"}
		r.SetStart(took)
		for _, form := range []string{r.Text(80, false), r.JSON()} {
			if testkit.Contains(t, form, seconds); strings.Contains(form, "--lazy") != isSlow {
				t.Errorf("after %v, the report is %s", took, form)
			}
		}
	}
}
