package check_test

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/testnet/check"
)

// Node b reads a's question and answers it. A reader on c then gets the answer first.
func Example() {
	var history check.History
	alice, bob := identity.Engine{1}, identity.Engine{2}
	a, b, c := history.Node("a", alice), history.Node("b", bob), history.Node("c", identity.Engine{3})
	onB, onC := b.Reader("chat", check.FromStart), c.Reader("chat", check.FromStart)
	question, questionID := []byte("tea?"), [32]byte{1}
	answer, answerID := []byte("yes"), [32]byte{2}

	a.Begin("chat", question).Acknowledge(1, questionID)
	onB.Deliver(alice, 1, questionID, question)
	b.Begin("chat", answer).Acknowledge(1, answerID)

	onC.Deliver(bob, 1, answerID, answer)
	onC.Deliver(alice, 1, questionID, question)
	fmt.Println(history.Safe())
	fmt.Println(history.Complete())
	// Output:
	// out of order: reader 1 of c on "chat" got a#1 after b#1, which follows it
	// missing: reader 1 of b on "chat" lacks 1: b#1
}
