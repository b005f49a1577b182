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
)

// A world is a client, a server and an added tool that act at random around a ledger.
type world struct {
	*bench
	*rand.Rand
	asked            int
	responses        map[int]int  // what the client got, by id
	cancelled        map[int]bool // before any response
	delivered        map[int]int  // calls that a server or the tool got
	owed             []int        // by the current server, the guard's own included
	owedByTool       []int
	running, restart bool
}

type wire struct {
	ID     *int
	Method string
	Result *struct{ For *int }
	Params struct{ ProgressToken *int }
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
		if token := m.Params.ProgressToken; token != nil && (w.responses[*token] > 0 || w.cancelled[*token]) {
			w.t.Fatalf("progress for %d after its end", *token)
		}
		if m.Method != "" {
			continue
		}
		id := *m.ID
		if w.responses[id]++; w.responses[id] > 1 || w.cancelled[id] || id > w.asked {
			w.t.Fatalf("response %d to request %d, cancelled: %v", w.responses[id], id, w.cancelled[id])
		}
		if m.Result != nil && m.Result.For != nil && *m.Result.For != id {
			w.t.Fatalf("request %d got the result of %d", id, *m.Result.For)
		}
	}
	for _, verb := range []Verb{ToServer, ToTool} {
		for _, m := range w.messages(verb) {
			switch {
			case m.ID == nil:
				continue
			case verb == ToTool:
				w.owedByTool = append(w.owedByTool, *m.ID)
			case !w.running:
				w.t.Fatalf("request %d went to no server", *m.ID)
			default:
				w.owed = append(w.owed, *m.ID)
			}
			if w.delivered[*m.ID]++; m.Method == "tools/call" && w.delivered[*m.ID] > 1 {
				w.t.Fatalf("call %d was sent twice", *m.ID)
			}
		}
	}
}

func (w *world) newRequest() string {
	w.asked++
	switch w.IntN(8) {
	case 0:
		return message(w.asked, []string{"initialize", "logging/setLevel", "subscriptions/listen", "tools/list"}[w.IntN(4)], "")
	case 1:
		return message(w.asked, "tools/call", `"name":"added"`)
	}
	return tokenCall(w.asked, w.asked)
}

func resultFor(id any) string { return fmt.Sprintf(`{"for":%v}`, id) }

func (w *world) serverStep() {
	id := 1 + w.IntN(w.asked+1) // perhaps answered, cancelled, or never asked
	if len(w.owed) > 0 && w.IntN(4) > 0 {
		i := w.IntN(len(w.owed))
		id = w.owed[i]
		w.owed = slices.Delete(w.owed, i, i+1)
	}
	response := answer(id, resultFor(id))
	w.stdout([]string{
		response, response, response + "\n" + response, "..." + response, "[" + response + "]",
		answer(strconv.Quote(strconv.Itoa(id)), resultFor(id)),
		"log " + answer(id, resultFor(-1)) + "\n" + response,
		response[:len(response)-1] + "torn",
		notify("progress", fmt.Sprintf(`"progressToken":%d`, id)) + "\n 50%\n" + response,
	}[w.IntN(9)])
}

func (w *world) step() {
	switch n := w.IntN(20); {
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
		w.restart, w.running, w.owed = w.crash(), false, nil
	case n == 9 && len(w.owedByTool) > 0:
		messages, _ := frame.Parse(nil, []byte(answer(w.owedByTool[0], resultFor(w.owedByTool[0]))))
		w.owedByTool = w.owedByTool[1:]
		w.FromTool(messages[0], w.clock)
		w.collect()
	case w.running:
		w.serverStep()
	case w.restart && n%2 == 0:
		w.running = true
		w.start()
	}
	w.observe()
}

func TestEveryRequestGetsOneResponseUnlessCancelled(t *testing.T) {
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 3))
		config := Config{Restart: r.IntN(4) > 0, Timeout: time.Duration(r.IntN(2)) * 2 * time.Second, Progress: r.IntN(2) == 0, AttachToErrors: r.IntN(4) == 0}
		if r.IntN(2) == 0 {
			config.ToolName, config.ToolDefinition = "added", []byte("{}")
		}
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{
				bench: newBench(t, config), Rand: r, running: true,
				responses: map[int]int{}, cancelled: map[int]bool{}, delivered: map[int]int{},
			}
			for range 150 {
				w.step()
			}
			// Only the tool may still owe anything once the last server is gone.
			w.ServerEnded(Ending{Final: true}, w.clock)
			w.collect()
			w.observe()
			for id := 1; id <= w.asked; id++ {
				if w.responses[id] == 0 && !w.cancelled[id] && !slices.Contains(w.owedByTool, id) {
					t.Fatalf("request %d has no response", id)
				}
			}
			w.FailAll("the end")
			if len(w.byKey)+len(w.tokens)+len(w.waiting.suspects)+w.waiting.size > 0 {
				t.Fatalf("the ledger still holds %v and %v", slices.Collect(maps.Keys(w.byKey)), w.tokens)
			}
		})
		if !passed {
			return
		}
	}
}

func TestMemoryDoesNotFollowAge(t *testing.T) {
	b := newBench(t, Config{})
	for id := range 10_000 {
		b.client(tokenCall(id, id), cancel(id))
	}
	if held := len(b.byKey) + len(b.tokens) + len(b.abandoned.young) + len(b.abandoned.old); held > 2048 {
		t.Errorf("%d entries are held", held)
	}
}
