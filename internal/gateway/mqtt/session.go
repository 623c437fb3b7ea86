package mqtt

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay/internal/access/token"
)

// record is what is stored of a session, as JSON.
type record struct {
	// Owner is the name of its token, or empty. It and the next four do not change while a connection has the session.
	Owner  string `json:"owner"`
	Client string `json:"client"`
	// Durable says that it was made to outlive a connection. Another is stored only for its will.
	Durable bool `json:"durable"`
	// Depth is the gateway's when it began, by which its filters are shared among readers.
	Depth int `json:"depth"`
	// Mark is random. It is in the session's messages while any of its subscriptions is No Local.
	Mark string `json:"mark"`

	// Expiry is in seconds from Left, which is zero while it has a connection.
	Expiry uint32    `json:"expiry"`
	Left   time.Time `json:"left,omitzero"`
	Will   *will     `json:"will,omitempty"`
	// Subscriptions is replaced, never changed, and only by whoever holds the session.
	Subscriptions []*subscription `json:"subscriptions,omitempty"`

	Received map[uint16]*receipt `json:"received,omitempty"`
	Flights  map[uint16]*flight  `json:"flights,omitempty"`
	// Serial counts its flights, and gives them their packet IDs.
	Serial uint64 `json:"serial"`
	// Delivered are the messages that the client has at QoS 2, and that a reader may give again.
	Delivered []uint64 `json:"delivered,omitempty"`
	// Missed counts the messages in gaps that the client has yet to be told of.
	Missed uint64 `json:"missed,omitempty"`
}

// session is a client's state. One connection holds it at a time, or else whatever tends it.
type session struct {
	key string

	// mu guards these.
	mu sync.Mutex
	record
	weight int64
	// begun says that record is that of a session, and stored that the store has it.
	begun, stored bool

	// sessions.mu guards these. Released is nil unless it is held, and conn unless that is by a connection.
	released chan struct{}
	conn     *conn
	timer    *time.Timer
}

func sessionKey(owner, client string) string { return owner + "/" + client } // a token's name has no slash

// mark returns what to put in the session's messages. It is for the holder.
func (s *session) mark() string {
	if slices.ContainsFunc(s.Subscriptions, func(sub *subscription) bool { return sub.NoLocal }) {
		return s.Mark
	}
	return ""
}

// ends returns when a session with no connection expires. One that never does has 136 years.
func (s *session) ends() time.Time { return s.Left.Add(time.Duration(s.Expiry) * time.Second) }

func (s *session) without(filter string) []*subscription {
	return slices.DeleteFunc(slices.Clone(s.Subscriptions), func(sub *subscription) bool { return sub.Filter == filter })
}

func (s *session) servedBy(reader string) []*subscription {
	return slices.DeleteFunc(slices.Clone(s.Subscriptions), func(sub *subscription) bool { return sub.reader != reader })
}

func (s *session) readerNames() (list []string) {
	for _, sub := range s.Subscriptions {
		if !slices.Contains(list, sub.reader) {
			list = append(list, sub.reader)
		}
	}
	return list
}

// readerName returns the node's name for the reader or the queue of a subscription. It starts with what an operator knows it by, and ends with a hash, since that may be cut short.
func (s *session) readerName(sub *subscription) string {
	hash := func(text string) []byte {
		sum := sha256.Sum256([]byte(text))
		return sum[:8]
	}
	if group := sub.filter.Group; group != "" {
		return fmt.Sprintf("mqtt:%s/%s~%x", clip(group, 40), clip(sub.filter.String(), 64), hash(sub.Filter))
	}
	root := sub.filter.Root(s.Depth).String()
	name := fmt.Sprintf("mqtt:%s/%s~%x", clip(s.Client, 32), clip(root, 16), hash(s.Client+"\x00"+root))
	if s.Owner != "" {
		return token.ReaderOf(s.Owner, name)
	}
	return name
}

// clip cuts text to at most so many bytes, between characters.
func clip(text string, bytes int) string {
	end := 0
	for i := range text + " " {
		if i <= bytes {
			end = i
		}
	}
	return text[:end]
}

// weigh returns about how much memory the session takes while it has no connection, its readers' part included.
func (s *session) weigh() int64 {
	size := 512 + 2*len(s.key) + 64*len(s.Received) + 1024*len(s.readerNames())
	for _, sub := range s.Subscriptions {
		size += 192 + len(sub.Filter) + len(sub.filter.String())
	}
	if s.Will != nil {
		size += s.Will.weigh()
	}
	return int64(size)
}

func (s *session) takeMissed() (missed uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	missed, s.Missed = s.Missed, 0
	return missed
}

func (s *session) dropWill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Will = nil
}
