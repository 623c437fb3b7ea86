package cli

import (
	"bytes"
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

func TestEscaping(t *testing.T) {
	for text, want := range map[string]string{
		"plain\ttext, é 日本 👩\u200d💻 \ufffd": "plain\ttext, é 日本 👩\u200d💻 \ufffd",
		"\x1b[2J\x00\x7f":    `\x1b[2J\x00\x7f`,
		"a\r\nb":             `a\r\nb`,
		"\xff\x9b":           `\xff\x9b`,
		"\u009b\u202e\u2028": `\u009b\u202e\u2028`,
	} {
		if got := appendEscaped(nil, []byte(text), false); string(got) != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestEscapedJSONKeepsItsMeaning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\x7f\u009b"
		encoded, _ := json.Marshal(text)
		escaped := appendEscaped(nil, encoded, true)
		var got string
		if err := json.Unmarshal(escaped, &got); err != nil || got != text || bytes.ContainsFunc(escaped, isControl) {
			t.Fatalf("%s is read as %q, %v", escaped, got, err)
		}
	})
}
