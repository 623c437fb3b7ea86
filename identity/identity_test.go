package identity_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
)

var key = identity.KeyFromSeed([32]byte{1})

func Example() {
	topic, _, _ := identity.NamedTopic("chat")
	fmt.Println(topic)
	_, _, err := identity.NamedTopic("logs..error")
	fmt.Println(err)
	// Output:
	// topic:n3luhmbyvuxzhsgb22yfs7pswp6gn6kyql6ww4h5km2jvibj3y6fxj5pk
	// malformed topic name "logs..error": it has an empty segment; put text on both sides of each dot
}

func TestTextFormsSurviveCaseAndBlanks(t *testing.T) {
	named, _, _ := identity.NamedTopic("chat")
	for _, typed := range []func(string) string{strings.ToLower, strings.ToUpper, func(s string) string { return " " + s + "\r\n" }} {
		if got, err := identity.ParseEngine(typed(key.Engine().String())); err != nil || got != key.Engine() {
			t.Errorf("engine: %v, %v", got, err)
		}
		for _, topic := range []identity.Topic{named, identity.OwnedTopic(key)} {
			if got, err := identity.ParseTopic(typed(topic.String())); err != nil || got != topic {
				t.Errorf("topic: %v, %v", got, err)
			}
		}
	}
	if got, err := identity.ParseNode(key.Node().String() + "\n"); err != nil || got != key.Node() || !strings.HasPrefix(got.String(), "12D3KooW") {
		t.Errorf("node: %v, %v", got, err)
	}
}

func TestASlipNamesNobodyElse(t *testing.T) {
	text := identity.OwnedTopic(key).String()
	slips := []string{"", text[:len(text)-1], text + "a", key.Engine().String(), strings.Replace(text, "topic:o", "topic:n", 1)}
	for i := len("topic:o"); i < len(text); i++ {
		other := map[bool]string{true: "b", false: "a"}[text[i] == 'a']
		slips = append(slips, text[:i]+other+text[i+1:])
	}
	for _, slip := range slips {
		if _, err := identity.ParseTopic(slip); !errors.Is(err, identity.ErrBadName) {
			t.Errorf("%q: %v", slip, err)
		}
	}
	if _, err := identity.ParseEngine(key.Node().String()); !errors.Is(err, identity.ErrBadName) || !strings.Contains(err.Error(), "use the publisher") {
		t.Errorf("a node as an engine: %v", err)
	}
	if _, err := identity.ParseNode(key.Engine().String()); !errors.Is(err, identity.ErrBadName) {
		t.Errorf("an engine as a node: %v", err)
	}
}

func TestNames(t *testing.T) {
	composed, _, _ := identity.NamedTopic("caf\u00e9")
	decomposed, _, _ := identity.NamedTopic("cafe\u0301")
	upper, _, _ := identity.NamedTopic("Caf\u00e9")
	if composed != decomposed || composed == upper || composed.Owned {
		t.Error("names must be normalised to NFC and keep their case")
	}
	for _, name := range []string{"a", "user:42/inbox", "日本.語", strings.Repeat("x", 255)} {
		if _, err := identity.CleanName(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for name, cause := range map[string]string{
		"": "empty", "a b": "U+0020", "a\n": "U+000A", "\ufeffa": "U+FEFF", "a\u202e": "U+202E", "\xff": "UTF-8", ".a": "segment", "a.": "segment",
		"a.*": "pattern", "a.>": "pattern", "Topic:x": "identity", strings.Repeat("x", 256): "limit is 255",
	} {
		if _, err := identity.CleanName(name); !errors.Is(err, identity.ErrBadName) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v, want %q", name, err, cause)
		}
	}
}

func TestPrintingAKeyKeepsItsSecret(t *testing.T) {
	key := identity.KeyFromSeed([32]byte{0xde, 0xad, 0xbe, 0xef})
	text := fmt.Sprintf("%v %+v %#v %x %v", key, key, key, key, struct{ key identity.Key }{key})
	for _, secret := range []string{"deadbeef", "222 173 190", "0xde, 0xad"} {
		if strings.Contains(text, secret) {
			t.Errorf("%s shows the seed", text)
		}
	}
}
