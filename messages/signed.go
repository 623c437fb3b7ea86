package messages

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/pb"
)

// A kind of record. Its prefix keeps a signature from passing as another kind's.
type kind string

const (
	kindTopicAdvert  kind = "topic-advert"
	kindNodeAdvert   kind = "node-advert"
	kindEngineAdvert kind = "engine-advert"
	kindRun          kind = "run"
	kindMessage      kind = "engine-message"
	kindP2P          kind = "p2p-message"
	kindSubscribe    kind = "subscribe"
	kindUnsubscribe  kind = "unsubscribe"
)

func (k kind) prefixed(body []byte) []byte {
	return append([]byte("hearsay/1/"+k+"\x00"), body...)
}

func (k kind) sign(key identity.Key, body proto.Message) *pb.Signed {
	raw := pb.Marshal(body)
	sig := key.Sign(k.prefixed(raw))
	return &pb.Signed{Body: raw, Sig: sig[:]}
}

// open decodes a signed record's body, which verify then checks against the signer it names.
func (k kind) open(signed *pb.Signed, limit int, body proto.Message) error {
	if len(signed.GetBody()) > limit {
		return fmt.Errorf("%w: %s of %d bytes, and the limit is %d", ErrTooLarge, k, len(signed.GetBody()), limit)
	}
	return k.unmarshal(signed.GetBody(), body)
}

// decode is open for a record that is not wrapped in another.
func (k kind) decode(raw []byte, limit int, signed *pb.Signed, body proto.Message) error {
	if len(raw) > limit {
		return fmt.Errorf("%w: %s of %d bytes, and the limit is %d", ErrTooLarge, k, len(raw), limit)
	}
	if err := k.unmarshal(raw, signed); err != nil {
		return err
	}
	return k.unmarshal(signed.Body, body)
}

func (k kind) unmarshal(raw []byte, into proto.Message) error {
	if err := pb.Unmarshal(raw, into); err != nil {
		return malformed("%s: %v", k, err)
	}
	return nil
}

func (k kind) verify(signer identity.PublicKey, body, sig []byte) error {
	if len(sig) != len(identity.Signature{}) || !signer.Verify(k.prefixed(body), identity.Signature(sig)) {
		return fmt.Errorf("%w on %s", ErrBadSignature, k)
	}
	return nil
}

// fields converts the byte fields of a decoded record, and keeps the first fault.
type fields struct{ err error }

func (f *fields) require(ok bool, format string, args ...any) {
	if !ok && f.err == nil {
		f.err = malformed(format, args...)
	}
}

func (f *fields) key(name string, raw []byte) (key [32]byte) {
	if len(raw) != len(key) {
		f.require(false, "%s has %d bytes, not 32", name, len(raw))
	}
	copy(key[:], raw)
	return key
}

func (f *fields) optionalKey(name string, raw []byte) (key [32]byte) {
	if len(raw) == 0 {
		return key
	}
	return f.key(name, raw)
}

func (f *fields) signature(raw []byte) (sig identity.Signature) {
	f.require(len(raw) == len(sig), "a signature has %d bytes, not 64", len(raw))
	copy(sig[:], raw)
	return sig
}

func (f *fields) topic(raw []byte) identity.Topic {
	topic, err := identity.TopicFromBytes(raw)
	f.require(err == nil, "%v", err)
	return topic
}

func optionalBytes(key [32]byte) []byte {
	if key == [32]byte{} {
		return nil
	}
	return key[:]
}

func toNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func fromNanos(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos)
}
