package ledger

import (
	"fmt"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// An Action is something for the caller to do.
type Action struct {
	Verb  Verb
	Tool  int      // an index of Config.Tools, with ToTool
	Fault Fault    // what the server did wrong, with Divert and Note
	Data  []byte   // may point into the input that caused it
	Start [][]byte // with ToClient, the parts of a large message that come before Data
	Work  FileWork // with UseFiles
}

// A Verb is the kind of an [Action].
type Verb uint8

// The verbs.
const (
	ToClient    Verb = iota // write Data and a newline
	ToServer                // write Data, which has its line end
	ToTool                  // write Data and a newline
	Divert                  // write Data to stderr: noise, or the start of a frame
	Say                     // write Data to stderr as a message from the guard
	Note                    // nothing: Data is a sample of a fault that diverts nothing
	CloseServer             // close the server's stdin once all is written
	StopServer              // end the server's processes
	UseFiles                // run Work
)

// A Fault is a kind of output that a client could not have taken as it was.
type Fault string

// The faults. Their names are part of the output of check.
const (
	Noise          Fault = "noise"
	Unmatched      Fault = "unmatched-response"
	LoggedResponse Fault = "logged-response"
	Echo           Fault = "echo"
	LateProgress   Fault = "late-progress"
	IDType         Fault = "id-type"
	Torn           Fault = "torn-response"
	Oversized      Fault = "oversized-frame"
	Mixed          Fault = "mixed-response"
	Envelope       Fault = "mended-response"
	Unusable       Fault = "unusable-response"
)

// explanations are said on stderr the first time that their fault is met.
var explanations = map[Fault]string{
	Unmatched:      "diverted a response to no open request (a duplicate, or one to a notification or a cancelled request)",
	LoggedResponse: "diverted a logged copy of a response",
	Echo:           "diverted a copy of a message that the server had received or sent before",
	LateProgress:   "diverted progress for a request that is not open",
	IDType:         "restored an id that came back as another type",
}

// An actionList collects the actions of the ledger's parts.
type actionList struct {
	actions          []Action
	saidOnce         map[string]bool
	explainedRepairs frame.Repair

	// A client that frames with Content-Length expects the same in return, unless it is known to work with a server that does not.
	clientUsesHeaders, serverUsesLines bool
	// Frames are searched for NaN only once the server has written one.
	sawNonFinite, keepsNonFinite bool
}

func (a *actionList) take() []Action {
	actions := a.actions
	a.actions = a.actions[:0]
	return actions
}

func (a *actionList) do(verb Verb, data []byte) {
	a.actions = append(a.actions, Action{Verb: verb, Data: data})
}

// toClient counts the newline that the caller adds as part of the body, if there is a header.
func (a *actionList) toClient(message []byte) {
	if a.sawNonFinite && !a.keepsNonFinite {
		message = frame.QuoteNonFinite(message)
	}
	if a.clientUsesHeaders && !a.serverUsesLines {
		message = append(mcp.Header(len(message)+1), message...)
	}
	a.do(ToClient, message)
}

// toClientInParts spares a large message the copy that joining takes. It reports false if that must be whole.
func (a *actionList) toClientInParts(parts [][]byte) bool {
	if a.sawNonFinite && !a.keepsNonFinite || a.clientUsesHeaders {
		return false
	}
	last := len(parts) - 1
	a.actions = append(a.actions, Action{Verb: ToClient, Start: parts[:last], Data: parts[last]})
	return true
}

// toServer writes a message that is not framed yet, in the client's manner.
func (a *actionList) toServer(message []byte) {
	message = withNewline(message)
	if a.clientUsesHeaders {
		message = append(mcp.Header(len(message)), message...)
	}
	a.do(ToServer, message)
}

func (a *actionList) toTool(tool int, message []byte) {
	if a.clientUsesHeaders {
		message = rawjson.Compact(message) // A body may have several lines.
	}
	a.actions = append(a.actions, Action{Verb: ToTool, Tool: tool, Data: message})
}

func (a *actionList) useFiles(work FileWork) {
	a.actions = append(a.actions, Action{Verb: UseFiles, Work: work})
}

func (a *actionList) say(message string) { a.do(Say, []byte(message)) }

func (a *actionList) sayFailed(c *call, cause string) {
	a.say(fmt.Sprintf("failed request %s: %s", noise.First(c.id, 80), cause))
}

// sayOnce says a message unless it is empty or was said before.
func (a *actionList) sayOnce(message string) {
	if message == "" || a.saidOnce[message] {
		return
	}
	if a.saidOnce == nil {
		a.saidOnce = map[string]bool{}
	}
	a.saidOnce[message] = true
	a.say(message + "; not reported again")
}

// divert sends a message to stderr instead of the client.
func (a *actionList) divert(fault Fault, message []byte) {
	a.sayOnce(explanations[fault])
	a.divertQuietly(fault, message)
}

func (a *actionList) divertQuietly(fault Fault, message []byte) {
	a.actions = append(a.actions, Action{Verb: Divert, Fault: fault, Data: quoteFrame(message)})
}

func (a *actionList) divertNoise(data []byte) {
	a.actions = append(a.actions, Action{Verb: Divert, Fault: Noise, Data: data})
}

func (a *actionList) note(fault Fault, sample []byte) {
	a.sayOnce(explanations[fault])
	a.actions = append(a.actions, Action{Verb: Note, Fault: fault, Data: sample})
}

func (a *actionList) explainRepairs(repairs frame.Repair) {
	if a.clientUsesHeaders {
		repairs &^= frame.Headers
	}
	a.sawNonFinite = a.sawNonFinite || repairs&frame.NonFinite != 0
	if a.keepsNonFinite {
		repairs &^= frame.NonFinite
	}
	for repair := range (repairs &^ a.explainedRepairs).All() {
		a.sayOnce(repair.String())
	}
	a.explainedRepairs |= repairs
}

// withNewline copies message, as what follows it in its array is not ours to overwrite.
func withNewline(message []byte) []byte { return append(message[:len(message):len(message)], '\n') }
