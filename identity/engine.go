package identity

import "fmt"

const enginePrefix = "engine:"

// Engine names an engine. A publisher is named by its PubSub engine.
type Engine PublicKey

// ParseEngine reads the form that Engine.String writes, in either letter case.
func ParseEngine(text string) (Engine, error) {
	if _, err := ParseNode(text); err == nil {
		return Engine{}, fmt.Errorf("%w engine identity %.80q: that is a node's id; use the publisher, starting %q, that `hearsay status` shows there", ErrBadName, text, enginePrefix)
	}
	key, err := parse(enginePrefix, "engine identity", text)
	return Engine(key), err
}

// IsZero reports whether e names no engine.
func (e Engine) IsZero() bool { return e == Engine{} }

// String returns "engine:" and 56 letters and digits.
func (e Engine) String() string { return format(enginePrefix, PublicKey(e)) }

// MarshalText implements encoding.TextMarshaler.
func (e Engine) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Engine) UnmarshalText(text []byte) (err error) {
	*e, err = ParseEngine(string(text))
	return err
}
