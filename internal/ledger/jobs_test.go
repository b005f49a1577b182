package ledger

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/internal/progress"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// memoryFiles are job files by name.
type memoryFiles map[string][]byte

func (f memoryFiles) AddOutput(job string, output []byte) {
	f[job+".log"] = append(f[job+".log"], output...)
}
func (f memoryFiles) SaveResult(job string, result []byte) { f[job+".json"] = result }
func (f memoryFiles) Result(job string) ([]byte, error)    { return f[job+".json"], nil }

func (f memoryFiles) Output(job string, offset int64, n int) ([]byte, int64, string, error) {
	all := f[job+".log"]
	rest := all[min(int(offset), len(all)):]
	return rest[:min(n, len(rest))], int64(len(all)), job + ".log", nil
}

func (f memoryFiles) Collected(job string) { f[job+".collected"] = []byte{} }

func (f memoryFiles) Forget(job string, removeFiles bool) {
	if removeFiles {
		delete(f, job+".log")
		delete(f, job+".json")
	}
}

// useFiles does the oldest work on files.
func (b *bench) useFiles() {
	work := b.fileWork[0]
	b.fileWork = b.fileWork[1:]
	if then := work(b.files); then != nil {
		b.Resume(then, b.clock)
		b.collect()
	}
}

const jobAfter = 45 * time.Second

// newJobBench has been through the handshake and the guard's own list.
func newJobBench(t *testing.T, config Config) *bench {
	config.JobAfter = jobAfter
	b := newBench(t, config)
	b.client(message(`"hello"`, "initialize", ""))
	b.stdout(answer(`"hello"`, `{"capabilities":{"tools":{}}}`))
	b.client(notify("initialized", ""))
	b.stdout(answer(2000000001, `{"tools":[{"name":"work"}]}`))
	clear(b.did)
	return b
}

func jobCall(id any, tool, job, more string) string {
	return message(id, "tools/call", fmt.Sprintf(`"name":%q,"arguments":{"jobId":%q%s}`, tool, job, more))
}

// take returns and forgets the one message that the client got.
func (b *bench) take() string {
	b.t.Helper()
	got := b.did[ToClient]
	b.expect(ToClient, "~")
	return got[0]
}

// awaitJob waits for the interim answer, and returns the job's id.
func (b *bench) awaitJob() string {
	b.t.Helper()
	b.wait(jobAfter + progress.Distance)
	return jobIn(b.take())
}

func jobIn(response string) string {
	return rawjson.String([]byte(response), "result", "_meta", "mcp-guard/job", "jobId")
}

func TestLongCallBecomesAJobWhoseResultIsKept(t *testing.T) {
	const result = `{"content":[],"structuredContent":{"e":12345678901234567890123}}`
	b := newJobBench(t, Config{})
	b.client(toolCall(1), message(2, "tools/call", `"name":"work","task":{}`), cancel(2))
	b.stdout("step 31/100")
	b.wait(jobAfter - 1)
	b.expect(ToClient)
	b.wait(1)
	interim := b.take()
	job := jobIn(interim)
	want := `{"content":[{"type":"text","text":"Still running, not failed: work is job ID (45 s, 31%). Do not call it again; call guard_wait with this jobId.\nLast output:\nstep 31/100"}],` +
		`"isError":true,"_meta":{"mcp-guard/job":{"jobId":"ID","status":"running","elapsedSeconds":45}}}`
	if interim != answer(1, strings.ReplaceAll(want, "ID", job)) {
		t.Fatalf("the interim answer is %s", interim)
	}

	b.client(jobCall(3, waitTool, job, `,"waitSeconds":9999`))
	b.stderr("later\n")
	b.wait(jobAfter)
	b.expect(ToClient, `~(90 s, 31%). Call guard_wait again.\nNew output:\nlater"}],"_meta"`)
	b.client(jobCall(4, waitTool, job, ""), jobCall(5, waitTool, job, ""), cancel(4), cancel(1))
	if b.files[job+".collected"] != nil {
		t.Error("a running job is marked as collected")
	}
	b.stdout(answer(1, result))
	if b.files[job+".collected"] == nil {
		t.Error("the job is not marked as collected")
	}
	b.client(jobCall(6, waitTool, job, ""))
	b.expect(ToClient, answer(5, result), answer(6, result))
	b.expect(ToServer, toolCall(1), "~task", cancel(2))
}

func TestCallThatAsksForATaskIsNoJob(t *testing.T) {
	b := newJobBench(t, Config{})
	b.client(message(1, "tools/call", `"name":"work","task":{}`), message(2, "resources/read", ""))
	b.wait(time.Hour)
	b.expect(ToClient)
}

func TestRepeatedCallRunsAndNamesItsTwin(t *testing.T) {
	call := func(id int, arguments string) string {
		return message(id, "tools/call", `"name":"work","arguments":`+arguments)
	}
	b := newJobBench(t, Config{})
	b.client(call(1, `{"a":1,"b":"é"}`))
	job := b.awaitJob()
	b.client(call(2, `{"b":"\u00e9", "a":1}`))
	b.wait(jobAfter)
	b.expect(ToClient, "~Job "+job+" (running, not collected) has the same")
	b.expect(ToServer, `~"id":1,`, `~"id":2,`)
}

func TestOldQuestionIsNotHandedOn(t *testing.T) {
	for name, age := range map[string]func(*bench){
		"ten minutes": func(b *bench) { b.wait(questionLife) },
		"a restart": func(b *bench) {
			b.expectRestart(died, true)
			b.stdout(answer(2000000002, "{}"))
		},
	} {
		b := newJobBench(t, Config{Restart: true})
		b.client(toolCall(1))
		b.awaitJob()
		b.stdout(answer(1, `{"resultType":"input_required","requestState":"s"}`))
		age(b)
		clear(b.did)
		b.client(toolCall(2))
		if len(b.did[ToClient]) > 0 || len(b.did[ToServer]) != 1 {
			t.Errorf("after %s, the client got %q and the server %q", name, b.did[ToClient], b.did[ToServer])
		}
	}
}

func TestCallsSideBySideStayApart(t *testing.T) {
	b := newJobBench(t, Config{})
	b.client(toolCall(1), toolCall(2))
	b.stdout("\r10%")
	b.wait(jobAfter)
	first, second := jobIn(b.did[ToClient][0]), jobIn(b.did[ToClient][1])
	b.expect(ToClient, "~(45 s). Do not", "~other calls were running too")
	b.stdout(answer(2, "2"), answer(1, "1"))
	b.client(jobCall(3, waitTool, first, ""), jobCall(4, waitTool, second, ""))
	b.expect(ToClient, answer(3, "1"), answer(4, "2"))
}

func TestClientMayUseAJobsIDAndTokenAgain(t *testing.T) {
	report := func(token any, n int) string {
		return notify("progress", fmt.Sprintf(`"progressToken":%v,"progress":%d,"total":10`, token, n))
	}
	for _, cancelled := range []bool{false, true} {
		b := newJobBench(t, Config{})
		b.client(tokenCall(7, 7))
		job := b.awaitJob()
		if cancelled {
			b.client(jobCall(8, cancelTool, job, ""))
			b.expect(ToClient, "~only asked")
		}
		clear(b.did)
		b.client(message(7, "prompts/get", `"_meta":{"progressToken":7}`))
		b.expect(ToServer, message(2000000002, "prompts/get", `"_meta":{"progressToken":"mcp-guard-1"}`))
		b.stdout(report(7, 4), report(`"mcp-guard-1"`, 1))
		b.expect(ToClient, report(7, 1))
		if !cancelled {
			b.client(jobCall(8, waitTool, job, `,"waitSeconds":0`))
			b.wait(0)
			b.expect(ToClient, "~40%")
		}
		b.stdout(answer(7, `"old"`), answer(2000000002, `"new"`))
		b.expect(ToClient, answer(7, `"new"`))
	}
}

func TestCancellationFindsARenamedCall(t *testing.T) {
	b := newJobBench(t, Config{})
	b.client(toolCall(7))
	b.awaitJob()
	b.client(message(7, "prompts/get", ""), cancel(7), cancel(7))
	b.expect(ToServer, toolCall(7), "~2000000002", cancel(2000000002))
}

func TestGuardAnswersForAServerThatAJobBlocks(t *testing.T) {
	b := newJobBench(t, Config{})
	b.client(toolCall(1), message(2, "ping", ""))
	b.wait(jobAfter)
	b.client(message(3, "tools/list", ""), message(4, "ping", ""))
	b.expect(ToClient, "~Still running", answer(2, "{}"), `~"tools":[{"name":"work"},{"name":"guard_wait"`, answer(4, "{}"))
	b.stdout(notify("tools/list_changed", ""))
	b.client(message(5, "tools/list", ""))
	b.stdout(answer(1, "0"), answer(2, "{}"))
	b.client(message(6, "ping", ""))
	b.expect(ToServer, toolCall(1), "~ping", "~2000000002", `~"id":5`, `~"id":6`)
	b.expect(ToClient, "~list_changed")
	b.expect(Say)
}

func TestForceReplacesTheServerWithoutRestartFlag(t *testing.T) {
	b := newJobBench(t, Config{})
	b.client(toolCall(1))
	job := b.awaitJob()
	b.client(message(2, "tools/call", `"name":"other"`), jobCall(3, cancelTool, job, ""))
	b.stdout(`{"jsonrpc":"2.0","id":1,"error":{"code":0,"message":"Request cancelled"}}`)
	b.expect(ToClient, "~force: true")
	b.expect(StopServer)
	b.client(jobCall(4, cancelTool, job, `,"force":true`), toolCall(5))
	b.expect(StopServer, "")
	b.expectRestart(died, true)
	b.expect(ToClient, "~guard_cancel forced an end to job "+job, "~its state is lost. These other calls failed: request 2 (other).")
	b.stdout(answer(2000000002, "{}"))
	b.expect(ToServer, toolCall(1), "~other", `~"requestId":1`, "~initialize", "~initialized", toolCall(5))
	b.client(jobCall(6, cancelTool, job, `,"force":true`))
	b.expect(ToClient, `~"status":"restarted"`)
	b.expect(StopServer)
}

func TestForceSparesAServerThatHasFinished(t *testing.T) {
	b := newJobBench(t, Config{})
	b.client(toolCall(1))
	job := b.awaitJob()
	b.stdout(answer(1, "0"))
	b.client(jobCall(2, cancelTool, job, `,"force":true`), jobCall(3, waitTool, job, ""))
	b.expect(ToClient, "~had ended already", answer(3, "0"))
	b.expect(StopServer)
}

func TestEachFailureOfAJobIsAResult(t *testing.T) {
	for want, fail := range map[string]func(*bench){
		`Error -32602: no\n[1]`: func(b *bench) {
			b.stdout(`{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"no","data":[1]}}`)
		},
		"after it printed: STOP 3": func(b *bench) { b.stderr("STOP 3\n"); b.crash() },
		"(--timeout)":              func(b *bench) { b.wait(time.Hour) },
	} {
		b := newJobBench(t, Config{Timeout: time.Hour})
		b.client(toolCall(1))
		job := b.awaitJob()
		fail(b)
		if isRunning, isUncollected := b.Jobs(); isRunning || !isUncollected {
			t.Errorf("%s: running %v, uncollected %v", want, isRunning, isUncollected)
		}
		b.client(jobCall(2, waitTool, job, ""))
		if got := b.take(); !strings.Contains(got, want) || !strings.Contains(got, `"isError":true`) || !strings.Contains(got, `"status":"failed"`) {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}

func TestWrongFieldsAreNamed(t *testing.T) {
	b := newJobBench(t, Config{})
	b.client(toolCall(1))
	job := b.awaitJob()
	for request, want := range map[string]string{
		jobCall(2, waitTool, "nope", ""):                      `jobId \"nope\" names no job; jobs end with the guard. The jobs:\n` + job + ": work, running",
		message(2, "tools/call", `"name":"guard_cancel"`):     "jobId is missing",
		jobCall(2, waitTool, job, `,"waitSeconds":-1`):        "waitSeconds must be",
		jobCall(2, waitTool, job, `,"waitSeconds":"soon"`):    "waitSeconds must be",
		jobCall(2, outputTool, job, `,"offset":1.5`):          "offset must be a whole",
		jobCall(2, outputTool, job, `,"offset":1e30`):         "past the end",
		jobCall(2, cancelTool, job, `,"force":"yes, please"`): "force must be",
	} {
		b.client(request)
		if got := b.take(); !strings.Contains(got, want) || !strings.Contains(got, `"isError":true`) {
			t.Errorf("%s gave %s", request, got)
		}
	}
}

func TestOutputIsReadWholeInPages(t *testing.T) {
	b := newJobBench(t, Config{})
	b.stdout("before the call")
	b.client(toolCall(1))
	var want strings.Builder
	printLines := func(from, to int) {
		for n := from; n < to; n++ {
			b.read(fmt.Sprintf("\r 1%%\r 2%%\rline %d %s\n", n, strings.Repeat("é", 100)))
			fmt.Fprintf(&want, "line %d %s\n", n, strings.Repeat("é", 100))
		}
	}
	printLines(0, 8000) // which is more than is kept in memory
	job := b.awaitJob()
	printLines(8000, 8100)
	got := ""
	for offset := "0"; ; {
		b.client(jobCall(2, outputTool, job, `,"offset":`+offset))
		result := rawjson.Get([]byte(b.take()), "result")
		var text string
		for block := range rawjson.Elements(rawjson.Get(result, "content")) {
			text = rawjson.String(block, "text")
		}
		_, page, more := strings.Cut(text, "\nOutput:\n")
		if len(text) > 32_000 {
			t.Fatalf("a page has %d bytes", len(text))
		}
		if !more {
			break
		}
		got, offset = got+page, regexp.MustCompile(`next offset is (\d+)`).FindStringSubmatch(text)[1]
	}
	if got != want.String() {
		t.Errorf("the pages have %d bytes, want %d", len(got), want.Len())
	}
}

func TestOutputPastTheCapKeepsItsEndAndQuickCallsLeaveNoFile(t *testing.T) {
	b := newJobBench(t, Config{})
	chunk := strings.Repeat(".", 1<<20)
	b.client(toolCall(1))
	b.stderr(chunk)
	b.stdout(answer(1, "0"))
	b.expect(ToClient, answer(1, "0"))
	if len(b.files) > 0 {
		t.Fatalf("a quick call left %d files", len(b.files))
	}
	b.client(toolCall(2))
	job := b.awaitJob()
	for range 70 {
		b.stderr(chunk)
	}
	b.stderr("the end\n")
	b.stdout(answer(2, "0"))
	saved := string(b.files[job+".log"])
	if len(saved) > largestOutput+2*pageSize || !strings.Contains(saved[largestOutput:], "left out here") || !strings.HasSuffix(saved, "the end\n") {
		t.Errorf("%d bytes were saved, ending in %q", len(saved), saved[len(saved)-20:])
	}
}

func TestOldestCollectedJobMakesRoom(t *testing.T) {
	b := newJobBench(t, Config{})
	var jobs []string
	begin := func(n int) { b.client(message(n, "tools/call", fmt.Sprintf(`"name":"work","arguments":{"n":%d}`, n))) }
	for n := range mostJobs {
		begin(n)
		jobs = append(jobs, b.awaitJob())
	}
	begin(100)
	b.wait(time.Hour)
	b.expect(ToClient)
	b.stdout(answer(0, "0"), answer(1, "1"))
	b.client(jobCall(101, waitTool, jobs[1], ""))
	b.expect(ToClient, answer(101, "1"))
	begin(102)
	b.awaitJob()
	b.client(jobCall(103, waitTool, jobs[0], ""), jobCall(104, waitTool, jobs[1], ""))
	b.expect(ToClient, answer(103, "0"), "~names no job")
}

func TestQuestionOfAStatelessJobGoesToTheSameCall(t *testing.T) {
	const meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`
	const question = `{"resultType":"input_required","requestState":"s"}`
	b := newJobBench(t, Config{})
	b.client(message(1, "tools/call", `"name":"work"`+meta))
	b.wait(jobAfter)
	job := jobIn(b.did[ToClient][0])
	b.stdout(answer(1, question))
	b.client(message(2, "tools/call", fmt.Sprintf(`"name":"guard_wait","arguments":{"jobId":%q}`, job)+meta))
	if got := b.did[ToClient][1]; !strings.Contains(got, "Call work again") {
		t.Errorf("guard_wait gave %s", got)
	}
	b.client(message(3, "tools/call", `"name":"work"`+meta))
	b.expect(ToClient, `~"resultType":"complete"`, `~"resultType":"complete"`, answer(3, question))
}

func TestAttachAlwaysKeepsWarningsFromFarBack(t *testing.T) {
	b := newBench(t, Config{AttachToErrors: true, AttachToResults: true})
	b.stderr("WARNING: from before\n")
	b.client(toolCall(1))
	b.stdout("SCF not converged.")
	for n := range 5000 {
		b.stdout(fmt.Sprintf("cycle %d  rms error = 1e-%d", n, n%9))
	}
	b.stdout(answer(1, `[{"type":"text","text":"ok"}]`))
	b.stderr("just behind the response\n")
	b.wait(0)
	got := b.take()
	if !regexp.MustCompile(`"ok"},.*errors\]\\nSCF not converged.\\n\[the end.*just behind`).MatchString(got) || len(got) > 6500 {
		t.Errorf("the result has %d bytes: %.300s", len(got), got)
	}
	b.client(toolCall(2))
	b.stdout(answer(2, "[]"))
	b.wait(0)
	b.expect(ToClient, answer(2, "[]"))
}

func TestHeartbeatRisesAndLeavesRoomForABar(t *testing.T) {
	b := newBench(t, Config{Progress: true})
	b.client(tokenCall(1, 9), toolCall(2))
	b.stdout("iter 3 residual 1e-4")
	b.wait(2 * heartbeatInterval)
	b.expect(ToClient, `~{"progress":0.00001,"message":"iter 3 residual 1e-4","progressToken":9}`, `~"progress":0.00002,`)
	b.stdout(answer(2, "0"), "\r 0%")
	b.wait(time.Second)
	b.stdout("\r 1%")
	b.wait(heartbeatInterval)
	b.expect(ToClient, answer(2, "0"), `~"progress":1,"total":100`, `~"progress":1.00001,"total":100`)
}

func TestBarOfAnAbandonedCallIsNotTheNextCalls(t *testing.T) {
	const refusal = `{"jsonrpc":"2.0","id":1,"error":{"code":0,"message":"Request cancelled"}}`
	for name, c := range map[string]struct{ before, after, want []string }{
		"a blocking tool":       {[]string{"\r30%"}, []string{"\r40%", "\r100%", "\r20%", answer(1, "0"), "\r50%"}, []string{"50"}},
		"a thread that runs on": {[]string{"\r60%"}, []string{refusal, "\r70%", "\r10%"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, Config{Progress: true})
			b.client(toolCall(1))
			b.stdout(c.before...)
			b.client(cancel(1), tokenCall(2, 9))
			for _, line := range c.after {
				b.stdout(line)
				b.wait(progress.Interval)
			}
			for i := range c.want {
				c.want[i] = `~"progress":` + c.want[i] + ","
			}
			b.expect(ToClient, c.want...)
		})
	}
}

func TestServerThatAnswersNothingAfterATimeoutIsReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		restart        bool
		ping, list     string
		wantsStopCount int
	}{
		"stuck":             {true, "", "", 1},
		"without --restart": {false, "", "", 0},
		"answers the ping":  {true, answer(2000000001, "{}"), "", 0},
		"ignores pings":     {true, "", answer(2000000002, "{}"), 0},
		"finishes late":     {true, answer(1, "0"), "", 0},
	} {
		b := newBench(t, Config{Timeout: time.Second, Restart: c.restart})
		b.client(toolCall(1))
		b.wait(time.Second)
		b.stdout(c.ping)
		b.wait(stuckAfter - 1)
		b.stdout(c.list)
		b.expect(StopServer)
		b.wait(1)
		if got := len(b.did[StopServer]); got != c.wantsStopCount {
			t.Errorf("%s: stopped %d times", name, got)
		}
	}
}
