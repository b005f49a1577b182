package shape

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/mcp"
)

// A valueType is what a member must be, in the words of a report.
type valueType string

const (
	anObject valueType = "an object"
	anArray  valueType = "an array"
	aString  valueType = "a string"
	aNumber  valueType = "a number"
	aBoolean valueType = "true or false"

	// These are strings of a certain form.
	theWordObject valueType = `"object"`
	aRevision     valueType = "a revision of MCP that begins with initialize"
	aContentType  valueType = "one of text, image, audio, resource and resource_link"
	base64Text    valueType = "base64 text"
	aURI          valueType = "a URI with a scheme"
)

func (t valueType) jsonType() valueType {
	if t == anObject || t == anArray || t == aNumber || t == aBoolean {
		return t
	}
	return aString
}

func typeOf(value []byte) valueType {
	switch value[0] {
	case '{':
		return anObject
	case '[':
		return anArray
	case '"':
		return aString
	case 't', 'f':
		return aBoolean
	}
	return aNumber
}

// refusers returns the clients for which a string does not have the form.
func (t valueType) refusers(text string) clientSet {
	switch {
	case t == theWordObject && text != "object":
		return everyone
	case t == aRevision && text == "2024-10-07":
		return goClient | python
	case t == aRevision && text == mcp.Stateless:
		return typeScript | python
	case t == aRevision && !slices.Contains(mcp.HandshakeRevisions, text):
		return everyone
	case t == aContentType && !slices.Contains([]string{"text", "image", "audio", "resource", "resource_link"}, text):
		return everyone
	case t == base64Text:
		return base64Refusers(text)
	case t == aURI:
		scheme, _, _ := strings.Cut(text, ":")
		parsed, err := url.Parse(scheme + ":")
		if err != nil || scheme == text || parsed.Scheme == "" {
			return python
		}
	}
	return 0
}

func base64Refusers(text string) clientSet {
	_, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		return 0
	}
	_, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	if err == nil {
		return goClient // JavaScript's decoder needs no padding, and skips blanks.
	}
	return goClient | typeScript
}
