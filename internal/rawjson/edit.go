package rawjson

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Set returns a copy of object with value at a path of keys. Objects that are
// missing along the path are made.
func Set(object, value []byte, path ...string) []byte {
	if len(path) == 0 {
		return value
	}
	if !IsObject(object) {
		object = []byte("{}")
	}
	if it, ok := find(object, path[0]); ok {
		return slices.Concat(object[:it.value], Set(object[it.value:it.end], value, path[1:]...), object[it.end:])
	}
	return Append(object, Member(path[0], Set(nil, value, path[1:]...)))
}

// Append returns a copy of an array, or an object, with one more item at its end.
func Append(container, item []byte) []byte {
	last := len(container) - 1
	comma := []byte(",")
	if skipSpace(container, 1) == last {
		comma = nil
	}
	return slices.Concat(container[:last], comma, item, container[last:])
}

// Delete returns a copy of object without the members of that key.
func Delete(object []byte, key string) []byte {
	out := append(make([]byte, 0, len(object)), '{')
	previousEnd := 1
	for it := range items(object, '{') {
		if string(Text(object[it.start:it.keyEnd])) != key {
			if len(out) == 1 {
				previousEnd = it.start
			}
			out = append(out, object[previousEnd:it.end]...)
		}
		previousEnd = it.end
	}
	return append(out, '}')
}

// Array joins values into an array.
func Array(values [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
}

// Member joins a key and a value.
func Member(key string, value []byte) []byte { return slices.Concat(Quote(key), []byte(":"), value) }

// Object joins members into an object.
func Object(members [][]byte) []byte {
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// Compact returns a copy of v without white space between tokens.
func Compact(v []byte) []byte {
	out := make([]byte, 0, len(v))
	for at := 0; at < len(v); {
		end := at + 1
		if v[at] == '"' {
			end = StringEnd(v, at)
		}
		if !isSpace(v[at]) {
			out = append(out, v[at:end]...)
		}
		at = end
	}
	return out
}

// Quote encodes text as a string, leaving <, > and & as they are.
func Quote(text string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
