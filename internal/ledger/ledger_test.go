package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
)

// A bench drives a ledger with a clock of its own, and records what it does.
type bench struct {
	*Ledger
	t       *testing.T
	clock   time.Time
	pipe    strings.Reader
	scanner *frame.Scanner
	source  Source
	did     map[Verb][]string

	files     memoryFiles
	fileWork  []FileWork
	slowFiles bool // fileWork waits for useFiles
}

func newBench(t *testing.T, config Config) *bench {
	config.AttachToCrashes = true
	return newBenchWithExactly(t, config)
}

func newBenchWithExactly(t *testing.T, config Config) *bench {
	b := &bench{Ledger: New(config), t: t, clock: time.Unix(1e9, 0), did: map[Verb][]string{}, files: memoryFiles{}}
	b.start()
	return b
}

func (b *bench) collect() {
	for _, a := range b.Actions() {
		if a.Verb == UseFiles {
			b.fileWork = append(b.fileWork, a.Work)
		} else {
			b.did[a.Verb] = append(b.did[a.Verb], strings.TrimSuffix(string(a.Data), "\n"))
		}
	}
	for !b.slowFiles && len(b.fileWork) > 0 {
		b.useFiles()
	}
}

func (b *bench) start() {
	b.scanner = frame.NewScanner(&b.pipe, 1<<20)
	b.ServerStarted(b.clock)
	b.collect()
}

func (b *bench) crash() bool {
	_, restart := b.ServerEnded(Ending{Cause: "it died"}, b.clock)
	b.collect()
	return restart
}

func (b *bench) client(lines ...string) {
	for _, line := range lines {
		messages, _ := frame.Parse(nil, []byte(line))
		b.FromClient([]byte(line+"\n"), messages, b.clock)
		b.collect()
	}
}

// stdout is the server writing lines.
func (b *bench) stdout(lines ...string) {
	b.read(strings.Join(lines, "\n") + "\n")
}

// read is the guard getting each text in a read of its own.
func (b *bench) read(texts ...string) {
	for _, text := range texts {
		for b.pipe.Reset(text); b.pipe.Len() > 0; {
			b.scan()
		}
	}
}

func (b *bench) scan() {
	events, _ := b.scanner.Scan()
	for i := range events {
		b.FromServer(&events[i], b.source, b.clock)
	}
	b.collect()
}

// wait ticks only at the deadlines that the ledger asks for.
func (b *bench) wait(d time.Duration) {
	end := b.clock.Add(d)
	for due := b.Deadline(); !due.IsZero() && !due.After(end); due = b.Deadline() {
		if due.After(b.clock) {
			b.clock = due
		}
		b.Tick(b.clock, b.clock)
		b.collect()
	}
	b.clock = end
}

// expect checks and forgets what was done with a verb. A wanted text that starts with ~ need only be contained.
func (b *bench) expect(verb Verb, want ...string) {
	b.t.Helper()
	got := b.did[verb]
	delete(b.did, verb)
	if !slices.EqualFunc(got, want, func(got, want string) bool {
		part, loose := strings.CutPrefix(want, "~")
		return got == want || loose && strings.Contains(got, part)
	}) {
		b.t.Fatalf("verb %d:\n got %.1000q\nwant %.1000q", verb, got, want)
	}
}

func message(id any, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":{%s}}`, id, method, params)
}

func toolCall(id any) string { return message(id, "tools/call", `"name":"work"`) }

func tokenCall(id, token any) string {
	return message(id, "tools/call", fmt.Sprintf(`"_meta":{"progressToken":%v}`, token))
}

// answer returns a response. A result that is no object is put into a tool's result.
func answer(id any, result string) string {
	if result[0] != '{' {
		result = `{"content":` + result + "}"
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":%s}`, id, result)
}

func notify(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/%s","params":{%s}}`, method, params)
}

func cancel(id any) string { return notify("cancelled", fmt.Sprintf(`"requestId":%v`, id)) }

func TestOnlyTheTrueResponsePasses(t *testing.T) {
	good, fake := answer(1, `"real"`), answer(1, `"fake"`)
	for name, lines := range map[string][]string{
		"duplicate":            {good, fake},
		"unknown id":           {answer(2, "0"), good},
		"null id":              {answer("null", "0"), good},
		"echo":                 {toolCall(1), "got " + toolCall(1), good, toolCall(1), notify("initialized", "")},
		"log before":           {"sending " + fake, "again " + answer(1, "0"), good},
		"log with words after": {fake + " will be sent", good},
		"log after":            {good, "sent " + fake},
		"pretty log":           {strings.ReplaceAll(fake, ",", ",\n"), good},
		"log of half":          {"sending " + fake[:36] + "...", good},
		"behind dots":          {"..." + good},
		"equal logs":           {"sending " + good, "..." + good},
		"id of another type":   {answer(`"1"`, `"real"`)},
		"late progress":        {good, notify("progress", `"progressToken":9`)},
		"logged cancellation":  {"got " + cancel(5), good},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, Config{})
			b.client(tokenCall(1, 9))
			b.stdout(lines...)
			b.wait(time.Minute)
			b.expect(ToClient, good)
		})
	}
}

func TestContradictingLogsAreNoAnswer(t *testing.T) {
	b := newBench(t, Config{})
	b.client(toolCall(1))
	b.stdout("..."+answer(1, "1"), "..."+answer(1, "2"))
	b.wait(shortWait)
	b.expect(ToClient, "~different responses")
}

func TestLoggedClientResponseIsNoAnswer(t *testing.T) {
	b := newBench(t, Config{})
	roots := message(1, "roots/list", "")
	b.client(toolCall(1))
	b.stdout("sending "+roots, roots)
	b.client(answer(1, `{"roots":[]}`))
	b.stdout("received " + answer(1, `{"roots":[]}`))
	b.wait(time.Minute)
	b.stdout(answer(1, "0"))
	b.expect(ToClient, roots, answer(1, "0"))
}

func TestBothSidesMayPingWithOneID(t *testing.T) {
	b := newBench(t, Config{})
	b.client(message(1, "ping", ""))
	b.stdout(message(1, "ping", ""))
	b.client(answer(1, "{}"))
	b.stdout(answer(1, "{}"))
	b.expect(ToClient, message(1, "ping", ""), answer(1, "{}"))
}

func TestIDsMatchExactlyFirst(t *testing.T) {
	b := newBench(t, Config{})
	b.client(toolCall(7), toolCall(`"7"`), toolCall(`"é"`), toolCall(8), toolCall(8), toolCall(9), toolCall(`"9"`), cancel(9))
	responses := []string{answer(`"7"`, "1"), answer("7", "2"), answer(`"\u00e9"`, "3"), answer(8, "4"), answer(8, "5")}
	b.stdout(append(responses, answer(8, "6"), answer(9, "7"))...)
	b.expect(ToClient, responses...)
}

func TestFramesKeepTheirOrderBehindAWaitingResponse(t *testing.T) {
	b := newBench(t, Config{})
	b.client(toolCall(1), toolCall(2))
	b.stdout("."+answer(1, "1"), notify("message", ""), answer(2, "2"))
	b.wait(shortWait - 1)
	b.Tick(b.clock.Add(1), b.clock.Add(-behindAfter)) // The reader was held up, so the server may have been too.
	b.wait(shortWait - 1)
	b.expect(ToClient)
	b.wait(2)
	b.expect(ToClient, answer(1, "1"), notify("message", ""), answer(2, "2"))
}

func TestBatchesPassWholeOrWithoutTheirNoise(t *testing.T) {
	b := newBench(t, Config{})
	batch := "[ " + toolCall(1) + " , " + toolCall(2) + "," + toolCall(3) + "]"
	b.client(batch)
	b.expect(ToServer, batch)
	b.stdout("[ "+answer(1, "1")+" ]", "["+answer(1, "1")+", "+answer(2, "2")+"]", "["+answer(2, "2")+"]")
	b.crash()
	b.expect(ToClient, "[ "+answer(1, "1")+" ]", "["+answer(2, "2")+"]", `~"id":3,"error"`)
}

func TestUnreadableLineLetsItsAnswerPass(t *testing.T) {
	b := newBench(t, Config{})
	b.client("", toolCall(1), cancel(1))
	b.stdout(answer(5, "0"))
	b.expect(ToClient)
	for range 2 {
		b.client(`{"id":5,"method":"ping"}`)
		b.stdout(answer(1, "0"), answer("null", "0"), answer(5, "0"), answer(5, "0"))
		b.expect(ToClient, answer(5, "0"))
	}
}

func TestTaskTokenOutlivesItsResponse(t *testing.T) {
	for _, result := range []string{`{"task":{"taskId":"a"}}`, `{"resultType":"task","taskId":"a"}`} {
		b := newBench(t, Config{})
		b.client(tokenCall(1, `"t"`))
		b.stdout(answer(1, result), notify("progress", `"progressToken":"t"`))
		b.expect(ToClient, answer(1, result), "~progress")
	}
}

func TestTimeoutSparesWhatWaitsByDesign(t *testing.T) {
	b := newBench(t, Config{Timeout: time.Second})
	b.client(message(1, "subscriptions/listen", ""), message(2, "initialize", ""), toolCall(3), message(4, "tasks/result", ""), message(5, "server/discover", ""))
	b.expect(ToServer, "~listen", "~initialize", "~call", "~tasks", "~discover")
	b.wait(time.Hour)
	b.expect(ToClient, `~"id":3,"error"`)
	b.expect(ToServer, `~"requestId":3`)
}

func TestCallThatTimesOutBeforeAServerIsReadyIsNeverSent(t *testing.T) {
	b := newBench(t, Config{Timeout: time.Second, Restart: true})
	b.crash()
	b.client(toolCall(1))
	b.wait(time.Second)
	b.expect(ToClient, "~(--timeout)")
	b.client(toolCall(2))
	b.start()
	b.expect(ToServer, toolCall(2))
}

func TestProgress(t *testing.T) {
	b := newBench(t, Config{Progress: true})
	bar := func(text string) {
		b.FromStderr([]byte("\r"+text), b.clock)
		b.collect()
	}
	b.client(message(1, "subscriptions/listen", ""), tokenCall(2, `"t"`))
	bar("1/10")
	bar("2/10")
	bar("3/10")
	b.expect(ToClient, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":10,"total":100,"message":"1/10","progressToken":"t"}}`)
	b.wait(time.Second)
	b.expect(ToClient, `~"progress":30,`)

	b.client(toolCall(3))
	bar("4/10") // whose is it?
	b.stdout(answer(3, "0"))
	b.wait(time.Second)
	b.expect(ToClient, answer(3, "0"))

	b.stdout("\r 50%", notify("progress", `"progressToken":"t","progress":1`))
	b.wait(time.Second)
	bar("9/10")
	b.expect(ToClient, `~"progress":50,`, `~"progress":100}`)
}

func TestStaleAnswerDoesNotReachTheNextServer(t *testing.T) {
	b := newBench(t, Config{Restart: true})
	b.stdout(message(0, "roots/list", ""))
	b.crash()
	b.start()
	b.stdout(message(0, "elicitation/create", ""))
	b.expect(ToClient, "~roots/list", `~"requestId":0`, message(`"mcp-guard-1"`, "elicitation/create", ""))
	b.client(answer(0, `"stale"`), answer(`"mcp-guard-1"`, `"fresh"`))
	b.expect(ToServer, answer(0, `"fresh"`))
}

func TestRestartHoldsRequestsUntilTheReplayIsDone(t *testing.T) {
	b := newBench(t, Config{Restart: true})
	b.client(message(1, "initialize", `"a":1`))
	b.stdout(answer(1, "{}"))
	b.crash()
	b.client(notify("initialized", ""), toolCall(2), "["+toolCall(3)+","+toolCall(4)+"]", cancel(3))
	b.ClientClosed()
	b.start()
	b.expect(ToServer, message(1, "initialize", `"a":1`), message(2000000001, "initialize", `"a":1`))
	b.expect(CloseServer)
	b.stdout(answer(`"2000000001"`, "{}"))
	b.expect(ToServer, notify("initialized", ""), toolCall(2), "["+toolCall(4)+"]")
	b.expect(CloseServer, "")
	b.expect(ToClient, answer(1, "{}"))
}

func TestReplayThatFailsStopsTheServer(t *testing.T) {
	b := newBench(t, Config{Restart: true})
	b.client(message(1, "initialize", ""))
	b.stdout(answer(1, "{}"))
	b.crash()
	b.start()
	b.stdout(`{"jsonrpc":"2.0","id":2000000001,"error":{}}`)
	b.expect(StopServer, "")
	b.crash()
	b.start()
	b.wait(replayTimeout)
	b.expect(StopServer, "")
}

func TestAddedToolFollowsTheServersList(t *testing.T) {
	b := newBench(t, Config{Tools: []Tool{{Name: "work", Definition: []byte(`{"name":"work"}`)}}})
	b.client(notify("initialized", ""), "["+toolCall(1)+","+message(2, "ping", "")+"]")
	b.stdout(answer(2000000001, `{"tools":[]}`))
	b.client(cancel(1))
	b.expect(ToTool, toolCall(1), cancel(1))
	b.stdout(notify("tools/list_changed", ""), answer(2000000002, `{"tools":[{"name":"work"}]}`))
	b.client(toolCall(3))
	b.expect(ToServer, "~initialized", "~tools/list", "["+message(2, "ping", "")+"]", "~tools/list", toolCall(3))
	b.expect(ToClient, "~list_changed")
}

func TestServersOwnToolWinsOnlyForItsName(t *testing.T) {
	b := newBench(t, Config{Tools: []Tool{{Name: "work", Definition: []byte(`{"name":"work"}`)}, {Name: "more", Definition: []byte(`{"name":"more"}`)}}})
	b.client(message(1, "tools/list", ""))
	b.stdout(answer(1, `{"tools":[{"name":"work"}]}`))
	b.expect(ToClient, answer(1, `{"tools":[{"name":"work"},{"name":"more"}]}`))
	more := message(3, "tools/call", `"name":"more"`)
	b.client(toolCall(2), more)
	b.expect(ToServer, "~tools/list", toolCall(2))
	b.expect(ToTool, more)
}

func TestAddedToolDoesNotWaitLongForAnIgnoredProbe(t *testing.T) {
	b := newBench(t, Config{Tools: []Tool{{Name: "work", Definition: []byte(`{"name":"work"}`)}}})
	b.client(notify("initialized", ""), toolCall(1))
	b.wait(probeWait - 1)
	b.expect(ToTool)
	b.wait(1)
	b.expect(ToTool, toolCall(1))
	b.wait(probeTimeout)
	b.client(toolCall(2))
	b.expect(ToTool, toolCall(2))
}

func TestEmptyResultIsNoEchoOfACancelledPing(t *testing.T) {
	b := newBench(t, Config{})
	b.stdout(message(1, "ping", ""), cancel(1))
	b.client(answer(1, "{}"), message(1, "logging/setLevel", ""))
	b.stdout(answer(1, "{}"))
	b.expect(ToClient, "~ping", "~cancelled", answer(1, "{}"))
}

func TestTwinOfOneMemberSparesTheRestOfABatch(t *testing.T) {
	one, two := answer(1, `{"n":1}`), answer(2, `{"n":2}`)
	batch := "...[" + one + "," + two + "]"
	for _, c := range []struct{ lines, want []string }{
		{[]string{"..." + one, batch}, []string{one, "[" + two + "]"}},
		{[]string{batch, one}, []string{"[" + two + "]", one}},
	} {
		b := newBench(t, Config{})
		b.client("[" + toolCall(1) + "," + toolCall(2) + "]")
		b.stdout(c.lines...)
		b.wait(time.Minute)
		b.expect(ToClient, c.want...)
	}
}

func TestUnreadableLineSparesOnlyItsOwnProgress(t *testing.T) {
	b := newBench(t, Config{})
	own := notify("progress", `"progressToken":"own"`)
	b.client(`{"id":5,"method":"tools/call","params":{"_meta":{"progressToken": "own"}}}`, tokenCall(1, 9))
	b.stdout(answer(1, "{}"), notify("progress", `"progressToken":9`), own)
	b.expect(ToClient, answer(1, "{}"), own)
}

func TestBacklogIsMeasuredUntilItIsSent(t *testing.T) {
	b := newBench(t, Config{Restart: true})
	b.crash()
	line := message(1, "tools/call", `"x":"`+strings.Repeat("x", 1<<20)+`"`)
	b.client(line)
	if size := b.Backlog(); size < len(line) || size > len(line)+1024 {
		t.Errorf("the backlog of one line of %d bytes is %d", len(line), size)
	}
	b.start()
	b.expect(ToServer, line)
	if b.Backlog() != 0 {
		t.Errorf("the backlog is still %d", b.Backlog())
	}
}
