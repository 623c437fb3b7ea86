package api

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hearsay/hearsay/internal/access/token"
	"github.com/hearsay/hearsay/internal/local/match"
)

// An EventSource can send no token, and reconnects to the URL that it had. So a short-lived ticket in the URL opens the
// stream, and each SSE id ends in another that resumes from that id alone. Those come back in Last-Event-ID, and are in no URL.
const (
	ticketLife       = time.Minute
	resumeTicketLife = 24 * time.Hour
	// renewTicketEvery is how often an idle stream gets a new id.
	renewTicketEvery = time.Hour

	ticketSeparator = "~"
	subscribePath   = "/v1/subscribe"
	// ticketParams are those of a subscription that only reads, and so holds back no event from any other.
	ticketParams = "topic tag publisher key from after name skip_own max_events max_bytes overflow observer"
)

type issuedTicket struct {
	// URL is a path and a query, with the ticket in it.
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

func handleTicket(c *call) (any, error) {
	now, tickets := time.Now(), c.tickets.Load()
	topics, options, err := c.subscription(now)
	if err == nil {
		err = checkNames(topics, options.Keys)
	}
	switch {
	case err != nil:
		return nil, err
	case len(topics) == 0:
		return nil, invalid("the ticket would read nothing; give a topic, a tag or a publisher")
	case tickets == nil:
		return nil, invalid("a ticket is for the TCP listener, and this node has none; start it with --http")
	}
	expires := now.Add(ticketLife).UTC().Truncate(time.Second)
	ticket, err := tickets.Issue(c.token, openPurpose(c.query.Encode()), expires)
	c.query.Set("ticket", ticket)
	return issuedTicket{subscribePath + "?" + c.query.Encode(), expires}, err
}

// checkNames finds the likely mistakes now, since an EventSource cannot read a refusal.
func checkNames(topics, keys []string) error {
	for _, topic := range topics {
		if _, err := match.Parse(topic, nil, nil); err != nil {
			return err
		}
	}
	_, err := match.NewKeys(keys)
	return err
}

// An encoded query has no space, so no two purposes are the same text.
func openPurpose(query string) string       { return "open " + query }
func resumePurpose(query, id string) string { return "resume " + query + " " + id }

// ticketedStream is a subscription that a ticket has opened.
type ticketedStream struct {
	tickets *token.Tickets
	token   *token.Token
	query   string
	// lastID is the request's Last-Event-ID, without its ticket.
	lastID string
}

// bearsTicket returns the query of a request that has a ticket in the one place where that counts, or else nil.
func bearsTicket(r *http.Request) url.Values {
	if r.Method != http.MethodGet || r.URL.Path != subscribePath {
		return nil
	}
	if query := r.URL.Query(); query.Has("ticket") {
		return query
	}
	return nil
}

// checkTicket heeds only the ticket of lastID if there is one, so that a client cannot choose where to start.
func checkTicket(tickets *token.Tickets, query url.Values, lastID string) (b bearer, err error) {
	ticket := query.Get("ticket")
	query.Del("ticket")
	s := &ticketedStream{tickets: tickets, query: query.Encode()}
	purpose := openPurpose(s.query)
	if lastID != "" {
		s.lastID, ticket, _ = strings.Cut(lastID, ticketSeparator)
		purpose = resumePurpose(s.query, s.lastID)
	}
	s.token, err = tickets.Check(ticket, purpose)
	return bearer{s.token, s}, err
}

// sign returns an SSE id with the ticket that resumes from it.
func (s *ticketedStream) sign(id string, now time.Time) string {
	return id + ticketSeparator + s.tickets.Renew(s.token, resumePurpose(s.query, id), now.Add(resumeTicketLife))
}
