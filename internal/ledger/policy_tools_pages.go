package ledger

import (
	"bytes"
	"maps"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// An emptyCursor is what a server means by "nextCursor":"". To the protocol that is a
// cursor like any other, but some servers write it on their last page.
type emptyCursor uint8

const (
	unknownMeaning emptyCursor = iota
	leadsOn
	endsList
)

// listPages is what the added tools know of how the server pages its list.
type listPages struct {
	emptyCursor emptyCursor
	firstTool   string  // on the first page
	found       nameSet // the added tools' names in the list that the client is paging through
	// known has the last pages by their cursors, to answer for a server that a job blocks. It is nil without jobs.
	known map[string][]byte
}

// see takes a page, which is nil after an error, and the cursor that asked for it.
func (l *listPages) see(cursor, page []byte) {
	if l.known != nil && page != nil {
		if len(l.known) == mostPages {
			clear(l.known)
		}
		l.known[cursorKey(cursor)] = bytes.Clone(page)
	}
	first := ""
	for tool := range rawjson.Elements(rawjson.Get(page, "tools")) {
		first = rawjson.String(tool, "name")
		break
	}
	switch {
	case !rawjson.Present(cursor):
		l.firstTool = first
	case string(cursor) != `""`:
	case first == "" || first == l.firstTool:
		l.emptyCursor = endsList
	default:
		l.emptyCursor = leadsOn
	}
}

func cursorKey(cursor []byte) string {
	if !rawjson.Present(cursor) {
		return ""
	}
	return string(mcp.Key(cursor))
}

// answerFromMemory answers a tools/list with the page that the server gave last, if that still holds.
func (p *addedTools) answerFromMemory(c *call, request []byte) bool {
	page := p.pages.known[cursorKey(rawjson.Get(request, "params", "cursor"))]
	if page != nil {
		p.lists[c] = bytes.Clone(request)
		p.table.answer(c, reply{origin: fromPolicy, raw: mcp.Response([]byte(c.id), page)})
	}
	return page != nil
}

func (l *listPages) hasMore(page []byte) bool {
	cursor := rawjson.Get(page, "nextCursor")
	return rawjson.Present(cursor) && (string(cursor) != `""` || l.emptyCursor != endsList)
}

// extendPage adds the tools to the last page of the server's list. If it must first ask
// the server whether that page is the last, it reports true, and answers the call later.
func (p *addedTools) extendPage(c *call, r reply) (_ reply, kept bool) {
	params, page := rawjson.Get(p.lists[c], "params"), rawjson.Get(r.raw, "result")
	cursor := rawjson.Get(params, "cursor")
	p.pages.see(cursor, page)
	if !rawjson.Present(cursor) {
		p.pages.found = nil
	}
	if string(rawjson.Get(page, "nextCursor")) == `""` && p.pages.emptyCursor == unknownMeaning && r.origin == fromServer && p.act.server.writable() {
		r.raw = bytes.Clone(r.raw)
		p.followEmptyCursor(c, params, r)
		return r, true
	}
	p.pages.found = p.namesOn(page, p.pages.found)
	if rawjson.Present(cursor) || p.pages.hasMore(page) {
		r.raw = keptPrivate(r.raw) // All pages of a list must have one scope, and the last may get tools.
	}
	if p.pages.hasMore(page) && len(p.pages.found) < len(p.tools) {
		return r, false
	}
	p.learn(p.pages.found)
	r.raw = p.appendTools(r.raw, p.pages.found)
	return r, false
}

func (p *addedTools) followEmptyCursor(c *call, params []byte, held reply) {
	params = rawjson.Set(params, []byte(`""`), "cursor")
	if meta := rawjson.Get(params, "_meta"); rawjson.IsObject(meta) {
		params = rawjson.Set(params, rawjson.Delete(meta, "progressToken"), "_meta")
	}
	p.table.ask(mcp.ListTools, params, p.act.now.Add(probeWait), func(r reply) {
		p.pages.see([]byte(`""`), rawjson.Get(r.raw, "result"))
		if c.worker != done {
			p.table.answer(c, held)
		}
	})
}

func (p *addedTools) appendTools(response []byte, except nameSet) []byte {
	if len(except) == len(p.tools) {
		return response
	}
	list := rawjson.Get(response, "result", "tools")
	if !rawjson.IsArray(list) {
		list = []byte("[]")
	}
	for _, tool := range p.tools {
		if !except[tool.Name] {
			list = rawjson.Append(list, tool.Definition)
		}
	}
	return keptPrivate(rawjson.Set(response, list, "result", "tools"))
}

// keptPrivate keeps a result out of shared caches once it tells of this user's flags.
func keptPrivate(response []byte) []byte {
	if rawjson.String(response, "result", "cacheScope") != "public" {
		return response
	}
	return rawjson.Set(response, []byte(`"private"`), "result", "cacheScope")
}

// namesOn returns the added tools' names that are on a page of a list, together with those from earlier pages.
func (p *addedTools) namesOn(page []byte, earlier nameSet) nameSet {
	names := nameSet{}
	maps.Copy(names, earlier)
	for tool := range rawjson.Elements(rawjson.Get(page, "tools")) {
		if name := rawjson.Text(rawjson.Get(tool, "name")); p.indexOf(name) >= 0 {
			names[string(name)] = true
		}
	}
	return names
}
