package mqtt

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/names"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
	"github.com/hearsay/hearsay/messages"
)

// The headers that carry what only MQTT has. Other nodes read them, so they never change.
const (
	headerPrefix      = "mqtt-"
	headerQoS         = "mqtt-qos"
	headerText        = "mqtt-payload-format"
	headerContentType = "mqtt-content-type"
	headerResponse    = "mqtt-response-topic"
	headerCorrelation = "mqtt-correlation-data"
	// headerSession is on the messages of a session that has asked not to get its own.
	headerSession = "mqtt-session"
	// headerUser lists the user properties, if the headers alone do not give them back in their order.
	// It is a JSON array of [name], for one that is a header, and of [name, value].
	headerUser = "mqtt-user-properties"
)

// onlyQoS are the headers of most messages, by their QoS. Nothing changes them.
var onlyQoS = [3]map[string]string{{headerQoS: "0"}, {headerQoS: "1"}, {headerQoS: "2"}}

// message is a PUBLISH as an event. A will is stored as one.
type message struct {
	Topic   string            `json:"topic"`
	Key     string            `json:"key,omitempty"`
	Data    []byte            `json:"data"`
	Headers map[string]string `json:"headers"`
	Retain  bool              `json:"retain,omitempty"`
	TTL     time.Duration     `json:"ttl,omitempty"`
}

// messageOf fails unless the node would take the event. A session that is not empty is named in a header.
func messageOf(p *packet.Publish, depth int, session string) (m message, err error) {
	m = message{Data: p.Payload, Retain: p.Retain, TTL: time.Duration(p.Properties.MessageExpiry) * time.Second, Headers: headersOf(p, session)}
	if m.Topic, m.Key, err = names.Split(p.Name, depth); err != nil {
		return m, packet.Errorf(packet.BadName, "%v", err)
	}
	if m.Retain && m.Key == "" {
		m.Key = names.NoKey
	}
	if len(m.Data) > hearsay.MaxPayload {
		return m, packet.Errorf(packet.QuotaExceeded, "the payload has %d bytes, and the limit is 1 MiB; split it", len(m.Data))
	}
	if len(m.Headers) > 1 {
		_, err = messages.NewAttributes(m.Key, m.Headers)
	}
	return m, err
}

func (m *message) outgoing(dedupe string) hearsay.Outgoing {
	empty := len(m.Data) == 0
	return hearsay.Outgoing{Data: m.Data, Key: m.Key, Headers: m.Headers, Dedupe: dedupe, Put: m.Retain && !empty, Delete: m.Retain && empty}
}

func headersOf(p *packet.Publish, session string) map[string]string {
	given := &p.Properties
	if !given.PayloadIsText && len(given.ContentType)+len(given.ResponseTopic)+len(given.CorrelationData)+len(given.User)+len(session) == 0 {
		return onlyQoS[p.QoS]
	}
	headers := maps.Clone(onlyQoS[p.QoS])
	set := func(name, value string) {
		if value != "" {
			headers[name] = value
		}
	}
	if given.PayloadIsText {
		set(headerText, "1")
	}
	set(headerContentType, given.ContentType)
	set(headerResponse, given.ResponseTopic)
	set(headerCorrelation, base64.StdEncoding.EncodeToString(given.CorrelationData))
	set(headerSession, session)
	var list [][]string
	plain := true
	for i, user := range given.User {
		name := user.Name
		if _, taken := headers[name]; taken || name == "" || len(name) > messages.MaxHeaderNameBytes || strings.Contains(name, "=") || strings.HasPrefix(name, headerPrefix) {
			list, plain = append(list, []string{name, user.Value}), false
			continue
		}
		headers[name], list = user.Value, append(list, []string{name})
		plain = plain && (i == 0 || given.User[i-1].Name < name)
	}
	if !plain {
		text, _ := json.Marshal(list) // it is all strings
		headers[headerUser] = string(text)
	}
	return headers
}

// publishOf undoes messageOf, for any event, and uses up its headers. Any node may have written those, so whatever a client would refuse is left out.
func publishOf(event *hearsay.Event, key string, headers map[string]string, version packet.Version) packet.Publish {
	p := packet.Publish{Name: names.Join(event.Topic, key), Payload: event.Data, QoS: 2}
	if qos := headers[headerQoS]; qos == "0" || qos == "1" {
		p.QoS = qos[0] - '0'
	}
	if version < packet.V5 {
		return p
	}
	p.Properties = packet.Properties{PayloadIsText: headers[headerText] == "1", ContentType: packet.ToText(headers[headerContentType])}
	if name := packet.ToText(headers[headerResponse]); packet.IsName(name) {
		p.Properties.ResponseTopic = name
	}
	p.Properties.CorrelationData, _ = base64.StdEncoding.DecodeString(headers[headerCorrelation])
	if expiry := event.Message().Expiry; !expiry.IsZero() {
		p.Properties.MessageExpiry = uint32(min(max((time.Until(expiry)+time.Second-1)/time.Second, 1), never))
	}
	p.Properties.User = userProperties(headers)
	return p
}

func userProperties(headers map[string]string) (user []packet.UserProperty) {
	var list [][]string
	if text := headers[headerUser]; text != "" {
		_ = json.Unmarshal([]byte(text), &list) // without it, they come in order of name
	}
	maps.DeleteFunc(headers, func(name, _ string) bool { return strings.HasPrefix(name, headerPrefix) })
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		list = append(list, []string{name})
	}
	for _, item := range list {
		if len(item) == 1 {
			if value, has := headers[item[0]]; has {
				delete(headers, item[0])
				item = append(item, value)
			}
		}
		if len(item) == 2 {
			user = append(user, packet.UserProperty{Name: packet.ToText(item[0]), Value: packet.ToText(item[1])})
		}
	}
	return user
}
