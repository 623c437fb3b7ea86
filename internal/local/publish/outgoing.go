package publish

import (
	"cmp"
	"maps"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/messages"
)

// Outgoing is a router.Outgoing.
type Outgoing struct {
	Data        []byte
	Key         string
	Headers     map[string]string
	Dedupe      string
	Put, Delete bool
}

// message returns an event's message, which has the target's options and then its own, and its claim. It keeps the event's Data.
func (t *target) message(e *Outgoing) (m messages.EngineMessage, claim retry.Claim, err error) {
	m = messages.EngineMessage{Dst: messages.ToTopic(t.topic.ID), Protocol: t.options.Protocol, Body: e.Data, Attributes: t.attributes}
	if t.options.Local {
		m.RPrefs.Scope = messages.ScopeLocal
	}
	if e.Key != "" || len(e.Headers) > 0 {
		headers := map[string]string{}
		maps.Copy(headers, t.options.Headers)
		maps.Copy(headers, e.Headers)
		m.Attributes, err = messages.NewAttributes(cmp.Or(e.Key, t.options.Key), headers)
	}
	if err != nil || !e.Put && !e.Delete && e.Dedupe == "" {
		return m, claim, err
	}
	switch {
	case t.options.Local:
		return m, claim, record.Malformed("a local message is not stored, so it is no put and has no dedupe ID; leave out one or the other")
	case e.Delete && (e.Put || len(e.Data) > 0):
		return m, claim, record.Malformed("a deletion is no put, and has no payload; leave out one or the other")
	case (e.Put || e.Delete) && m.Attributes.Key() == "":
		return m, claim, record.Malformed("a put or a deletion needs a key; give one")
	case e.Delete:
		m.Protocol = messages.Protocol{Name: messages.DeletionProtocol, Version: 1}
		fallthrough
	case e.Put:
		m.Attributes = record.WithPut(m.Attributes, &pb.Put{}) // completePuts fills it in
	}
	if e.Dedupe != "" {
		claim, err = retry.ClaimOf(e.Dedupe, &m), retry.CheckID(e.Dedupe)
	}
	return m, claim, err
}
