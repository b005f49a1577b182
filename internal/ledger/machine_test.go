package ledger

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/journal"
)

// A world is a client, a server and two added tools that act at random around a ledger.
type world struct {
	*bench
	*rand.Rand
	asked     int
	methods   map[int]string // of the requests that are no tool calls
	responses map[int]int    // how many the client got, by id
	cancelled map[int]bool   // before any response
	delivered map[int]int    // how often a server or a tool got a call

	owed         []wire // by the current server, the guard's own requests included
	owedByTool   []int
	owedByClient []wire

	running, restart bool
	ignoresProbes    bool

	jobClient
}

// A wire is a message as a peer reads it.
type wire struct {
	ID     json.RawMessage
	Method string
	Result *struct {
		For  *int
		Meta struct {
			Job *struct{ JobID, Status string } `json:"mcp-guard/job"`
		} `json:"_meta"`
	}
	Params struct{ ProgressToken *int }
}

func (m wire) number() int {
	n, _ := strconv.Atoi(string(m.ID))
	return n
}

func (w *world) messages(verb Verb) (all []wire) {
	for _, line := range w.did[verb] {
		if line[0] != '[' {
			line = "[" + line + "]"
		}
		var batch []wire
		if err := json.Unmarshal([]byte(line), &batch); err != nil {
			w.t.Fatalf("%v in %s", err, line)
		}
		all = append(all, batch...)
	}
	delete(w.did, verb)
	return all
}

// observe checks what the last step caused.
func (w *world) observe() {
	for _, m := range w.messages(ToClient) {
		w.clientGets(m)
	}
	for _, verb := range []Verb{ToServer, ToTool} {
		for _, m := range w.messages(verb) {
			if m.ID != nil && m.Method != "" {
				w.workerGets(verb, m)
			}
		}
	}
	if len(w.did[StopServer]) > 0 && w.running {
		delete(w.did, StopServer)
		w.serverDies()
		w.observe()
	}
}

func (w *world) clientGets(m wire) {
	if token := m.Params.ProgressToken; token != nil && (w.responses[*token] > 0 || w.cancelled[*token]) {
		w.t.Fatalf("progress for %d after its end", *token)
	}
	if m.Method != "" {
		if m.ID != nil {
			w.owedByClient = append(w.owedByClient, m)
		}
		return
	}
	id := m.number()
	w.responses[id]++
	if w.responses[id] > 1 || w.cancelled[id] || id > w.asked {
		w.t.Fatalf("response %d to request %d, cancelled: %v", w.responses[id], id, w.cancelled[id])
	}
	w.noteJob(id, m)
	mayBeRemembered := w.jobs != nil && w.methods[id] == "tools/list"
	if m.Result != nil && m.Result.For != nil && *m.Result.For != w.workOf(id) && !mayBeRemembered {
		w.t.Fatalf("request %d got the result of %d", id, *m.Result.For)
	}
}

func (w *world) workerGets(verb Verb, m wire) {
	id := m.number()
	switch {
	case verb == ToTool:
		w.owedByTool = append(w.owedByTool, id)
	case !w.running:
		w.t.Fatalf("request %d went to no server", id)
	case !w.ignoresProbes || id < firstOwnID || m.Method != "tools/list":
		w.owed = append(w.owed, m)
	}
	w.delivered[id]++
	if m.Method == "tools/call" && w.delivered[id] > 1 {
		w.t.Fatalf("call %d was sent twice", id)
	}
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) newRequest() string {
	w.asked++
	if len(w.jobIDs) > 0 && w.IntN(3) == 0 {
		return w.jobRequest()
	}
	switch w.IntN(8) {
	case 0, 1:
		w.methods[w.asked] = pick(w, "initialize", "logging/setLevel", "logging/setLevel", "subscriptions/listen", "tools/list", "server/discover")
		return message(w.asked, w.methods[w.asked], "")
	case 2:
		return message(w.asked, "tools/call", pick(w, `"name":"added"`, `"name":"second"`)+fmt.Sprintf(`,"arguments":{"n":%d}`, w.asked))
	}
	return message(w.asked, "tools/call", fmt.Sprintf(`"name":"work","arguments":{"n":%d},"_meta":{"progressToken":%[1]d}`, w.asked))
}

func resultFor(id any) string { return fmt.Sprintf(`{"for":%v}`, id) }

// takeOwed returns the id and the result of a request that the server has yet to answer.
func (w *world) takeOwed() (id int, result string) {
	i := w.IntN(len(w.owed))
	m := w.owed[i]
	w.owed = slices.Delete(w.owed, i, i+1)
	if m.Method == "logging/setLevel" {
		return m.number(), "{}"
	}
	return m.number(), resultFor(m.number())
}

func (w *world) serverAnswers() {
	id := 1 + w.IntN(w.asked+1) // perhaps answered, cancelled, or never asked
	result := resultFor(id)
	if len(w.owed) > 0 && w.IntN(4) > 0 {
		id, result = w.takeOwed()
	}
	response := answer(id, result)
	if len(w.owed) > 0 && w.IntN(6) == 0 {
		batch := "[" + response + "," + answer(w.takeOwed()) + "]"
		w.stdout(pick(w, batch, "..."+batch, "..."+response+"\n..."+batch, "..."+batch+"\n"+response))
		return
	}
	w.stdout(pick(w,
		response, response, response+"\n"+response, "..."+response, "["+response+"]",
		answer(strconv.Quote(strconv.Itoa(id)), result),
		"log "+answer(id, resultFor(-1))+"\n"+response,
		response[:len(response)-1]+"torn",
		notify("progress", fmt.Sprintf(`"progressToken":%d`, id))+"\nstep 5/10\n"+response,
	))
}

// serverAsks uses an id near the client's last, as both sides count from the same start.
func (w *world) serverAsks() {
	id := w.asked + w.IntN(2)
	request := message(id, pick(w, "ping", "roots/list"), "")
	w.stdout(pick(w, request, request+"\n"+cancel(id), "sending "+request+"\n"+request, notify("tools/list_changed", "")))
}

func (w *world) clientAnswers() {
	m := w.owedByClient[0]
	w.owedByClient = w.owedByClient[1:]
	w.client(answer(string(m.ID), map[string]string{"ping": "{}", "roots/list": `{"roots":[]}`}[m.Method]))
}

func (w *world) toolAnswers() {
	id := w.owedByTool[0]
	w.owedByTool = w.owedByTool[1:]
	messages, _ := frame.Parse(nil, []byte(answer(id, resultFor(id))))
	w.FromTool(messages[0], w.clock)
	w.collect()
}

func (w *world) serverDies() { w.restart, w.running, w.owed = w.crash(), false, nil }

func (w *world) serverStarts() {
	w.running = true
	w.start()
}

func (w *world) step() {
	switch n := w.IntN(24); {
	case n < 5:
		w.client(w.newRequest())
	case n == 5:
		w.client("[" + w.newRequest() + "," + notify("initialized", "") + "," + w.newRequest() + "]")
	case n == 6:
		id := 1 + w.IntN(w.asked+1)
		w.cancelled[id] = w.cancelled[id] || id <= w.asked && w.responses[id] == 0
		w.client(cancel(id))
	case n == 7:
		w.wait(time.Duration(w.IntN(1500)) * time.Millisecond)
	case n == 8 && w.running && w.IntN(2) == 0:
		w.serverDies()
	case n == 9 && len(w.owedByTool) > 0:
		w.toolAnswers()
	case (n == 10 || n == 11) && w.running:
		w.serverAsks()
	case n >= 12 && n < 16 && len(w.owedByClient) > 0:
		w.clientAnswers()
	case n >= 16 && n < 19 && len(w.fileWork) > 0:
		w.useFiles()
	case w.running:
		w.serverAnswers()
	case w.restart && n%2 == 0:
		w.serverStarts()
	}
	w.observe()
}

// settle has the server and the tools answer all that they owe, and lets time pass.
func (w *world) settle() {
	for quiet := 0; quiet < 2; w.observe() {
		switch {
		case !w.running && w.restart:
			w.serverStarts()
		case len(w.fileWork) > 0:
			w.useFiles()
		case len(w.owed) > 0:
			w.stdout(answer(w.takeOwed()))
		case len(w.owedByTool) > 0:
			w.toolAnswers()
		default:
			w.wait(probeTimeout)
			quiet++
			continue
		}
		quiet = 0
	}
}

func (w *world) expectAllAnswered(except []int) {
	for id := 1; id <= w.asked; id++ {
		if w.responses[id] == 0 && !w.cancelled[id] && !slices.Contains(except, id) {
			w.t.Fatalf("request %d has no response", id)
		}
	}
}

func (w *world) expectNothingHeld() {
	table := w.table
	if len(table.byKey)+len(table.tokens.open)+table.queuedCalls+len(table.ownRequests)+len(table.renamed)+len(w.held.doubts)+w.held.size > 0 {
		w.t.Fatalf("the ledger still holds calls %v and tokens %v", slices.Collect(maps.Keys(table.byKey)), table.tokens.open)
	}
}

const flagCombinations = 256

// flagCombination reads the flags from the bits of n: two for --attach, and one for each other.
func flagCombination(n uint64) Config {
	attach := n % 4
	config := Config{
		AttachToCrashes: attach > 0, AttachToErrors: attach > 1, AttachToResults: attach > 2,
		Restart: n&4 != 0, Progress: n&8 != 0, KeepNonFinite: n&16 != 0,
		Timeout: time.Duration(n>>5&1) * 2 * time.Second, JobAfter: time.Duration(n>>6&1) * 700 * time.Millisecond,
	}
	if n&128 != 0 {
		config.Tools = []Tool{{Name: "added", Definition: []byte("{}")}, {Name: "second", Definition: []byte("{}")}}
	}
	if n&flagCombinations != 0 {
		config.RecordCall = func(time.Time, journal.Call) {}
	}
	return config
}

// eachWorld runs 150 random steps for each seed, and then end.
func eachWorld(t *testing.T, end func(w *world)) {
	for seed := range uint64(2 * flagCombinations) {
		r := rand.New(rand.NewPCG(seed, 3))
		config := flagCombination(seed)
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{
				bench: newBenchWithExactly(t, config), Rand: r, running: true, ignoresProbes: r.IntN(3) == 0,
				methods: map[int]string{}, responses: map[int]int{}, cancelled: map[int]bool{}, delivered: map[int]int{},
			}
			w.slowFiles, w.jobClient = true, newJobClient()
			for range 150 {
				w.step()
			}
			end(w)
		})
		if !passed {
			return
		}
	}
}

func TestEveryRequestGetsOneResponseUnlessCancelled(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.ServerEnded(Ending{Final: true}, w.clock)
		w.slowFiles = false
		w.collect()
		w.observe()
		// Only the tools may still owe anything once the last server is gone.
		w.expectAllAnswered(slices.Concat(w.owedByTool, w.waitingFor(w.owedByTool)))
		w.FailAll("the end")
		w.expectNothingHeld()
	})
}

func TestNothingStaysOpenOnceALivingServerHasAnswered(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.settle()
		w.collectEveryJob()
		w.expectAllAnswered(nil)
		w.expectNothingHeld()
	})
}

func TestMemoryDoesNotFollowAge(t *testing.T) {
	b := newBench(t, Config{})
	for id := range 10_000 {
		b.client(tokenCall(id, id), cancel(id))
	}
	table := b.table
	if held := len(table.byKey) + len(table.tokens.open) + len(table.abandoned.young) + len(table.abandoned.old); held > 2048 {
		t.Errorf("%d entries are held", held)
	}
}
