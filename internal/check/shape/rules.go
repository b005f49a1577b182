package shape

import (
	"slices"

	"github.com/mcpguard/mcp-guard/internal/mcp"
)

// A rule says what the official clients demand of one member of a result.
// TestClaimsAgreeWithTheOfficialClients breaks each rule in each way, and asks them.
type rule struct {
	// In a path, "a[]" is each item of a, "a[text]" each item whose type is "text", and "*" each member.
	path     string
	want     valueType
	required bool

	// These are the exceptions to what [rule.judge] assumes.
	ignoredBy   clientSet // they take any value
	defaultedBy clientSet // they do without the member
	takesArray  clientSet // they take an array
	neededBy    clientSet // they take no null, and need the member if it is required
}

var metaRule = rule{path: "_meta", want: anObject}

var rules = map[string][]rule{
	mcp.Ping: {{path: "_meta", want: anObject, ignoredBy: goClient}},
	mcp.Initialize: {
		metaRule,
		{path: "protocolVersion", want: aRevision, required: true, neededBy: goClient},
		{path: "capabilities", want: anObject, required: true},
		{path: "capabilities.tools", want: anObject},
		{path: "capabilities.tools.listChanged", want: aBoolean},
		{path: "capabilities.resources", want: anObject},
		{path: "capabilities.prompts", want: anObject},
		{path: "capabilities.logging", want: anObject, takesArray: typeScript1},
		{path: "capabilities.completions", want: anObject, takesArray: typeScript1},
		{path: "capabilities.experimental", want: anObject},
		{path: "serverInfo", want: anObject, required: true},
		{path: "serverInfo.name", want: aString, required: true},
		{path: "serverInfo.version", want: aString, required: true},
		{path: "serverInfo.title", want: aString},
		{path: "instructions", want: aString},
	},
	mcp.ListTools: slices.Concat(listRules("tools"), schemaRules("tools[].inputSchema", true), schemaRules("tools[].outputSchema", false), []rule{
		{path: "tools[].annotations", want: anObject},
		{path: "tools[].annotations.title", want: aString},
		{path: "tools[].annotations.readOnlyHint", want: aBoolean},
		{path: "tools[].annotations.destructiveHint", want: aBoolean},
		{path: "tools[].annotations.idempotentHint", want: aBoolean},
		{path: "tools[].annotations.openWorldHint", want: aBoolean},
	}),
	mcp.ListResources: append(listRules("resources"),
		rule{path: "resources[].uri", want: aURI, required: true},
		rule{path: "resources[].mimeType", want: aString},
	),
	mcp.ListTemplates: append(listRules("resourceTemplates"),
		rule{path: "resourceTemplates[].uriTemplate", want: aString, required: true},
		rule{path: "resourceTemplates[].mimeType", want: aString},
	),
	mcp.ListPrompts: append(listRules("prompts"),
		rule{path: "prompts[].arguments", want: anArray},
		rule{path: "prompts[].arguments[].name", want: aString, required: true},
		rule{path: "prompts[].arguments[].description", want: aString},
		rule{path: "prompts[].arguments[].required", want: aBoolean},
	),
	mcp.CallTool: {
		metaRule,
		{path: "content", want: anArray, required: true, defaultedBy: typeScript},
		{path: "content[]", want: anObject, required: true, neededBy: goClient},
		{path: "content[].type", want: aContentType, required: true, neededBy: goClient},
		{path: "content[].annotations", want: anObject},
		{path: "content[text].text", want: aString, required: true},
		{path: "content[image].data", want: base64Text, required: true, takesArray: goClient},
		{path: "content[image].mimeType", want: aString, required: true},
		{path: "content[audio].data", want: base64Text, required: true, takesArray: goClient},
		{path: "content[audio].mimeType", want: aString, required: true},
		{path: "content[resource].resource", want: anObject, required: true},
		{path: "content[resource].resource.uri", want: aURI, required: true},
		{path: "content[resource_link].uri", want: aURI, required: true},
		{path: "content[resource_link].name", want: aString, required: true},
		{path: "structuredContent", want: anObject, ignoredBy: goClient},
		{path: "isError", want: aBoolean, neededBy: python},
	},
}

func listRules(key string) []rule {
	return []rule{
		metaRule,
		{path: "nextCursor", want: aString},
		{path: key, want: anArray, required: true},
		{path: key + "[]", want: anObject, required: true},
		{path: key + "[].name", want: aString, required: true},
		{path: key + "[].title", want: aString},
		{path: key + "[].description", want: aString},
		{path: key + "[]._meta", want: anObject},
	}
}

func schemaRules(path string, required bool) []rule {
	return []rule{
		{path: path, want: anObject, required: required, ignoredBy: goClient},
		{path: path + ".type", want: theWordObject, required: true, ignoredBy: goClient | python},
		{path: path + ".properties", want: anObject, ignoredBy: goClient | python},
		{path: path + ".properties.*", want: anObject, ignoredBy: everyone &^ typeScript1, takesArray: typeScript1},
		{path: path + ".required", want: anArray, ignoredBy: goClient | python},
		{path: path + ".required[]", want: aString, ignoredBy: goClient | python},
	}
}
