package values

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// view is a value.View. The zero value is empty.
type view struct {
	rows   journal.Snapshot
	log    uint64
	secret *private.Invitation
	rules  value.Rules
	doubt  string
	room   int64
}

func (v *view) Doubt() string { return v.doubt }

func (v *view) Room() int64 { return v.room }

// positionOf returns what stands for a key in the store and in pages, and so orders the rows. On a private topic it hides the key.
func positionOf(key string, secret *private.Invitation) string {
	if secret != nil {
		return secret.HashKey(key)
	}
	return key
}

func (v *view) position(key string) string { return positionOf(key, v.secret) }

func (v *view) rowKey(position string) []byte {
	return append(journal.NumberedKey(journal.KeyValue, v.log), position...)
}

func (v *view) decode(raw []byte) (value.Row, error) {
	row, err := value.Unmarshal(raw, v.secret)
	if err != nil {
		return row, journal.Damaged("a value")
	}
	return row, nil
}

// stored returns a row as it was written, which an expiry or a revocation may have overtaken.
func (v *view) stored(key string) (value.Row, error) {
	row, err := v.storedAt(v.position(key))
	row.Key = key
	return row, err
}

func (v *view) storedAt(position string) (row value.Row, err error) {
	if v.log == 0 {
		return row, nil
	}
	readErr := v.rows.Get(v.rowKey(position), func(raw []byte) { row, err = v.decode(raw) })
	return row, cmp.Or(readErr, err)
}

// scanStored visits the rows as they were written, until visit returns false. The prefix and after are of positions.
func (v *view) scanStored(prefix, after string, visit func(position string, row value.Row) bool) (err error) {
	if v.log == 0 {
		return nil
	}
	start := len(v.rowKey(""))
	readErr := v.rows.Scan(v.rowKey(prefix), append(v.rowKey(after), 0), func(key string, raw []byte) bool {
		var row value.Row
		row, err = v.decode(raw)
		return err == nil && visit(key[start:], row)
	})
	return cmp.Or(readErr, err)
}

func (v *view) Row(key string) (value.Row, error) {
	row, err := v.stored(key)
	row, _ = row.With(v.rules)
	return row, err
}

func (v *view) Rows(prefix, after string, maxBytes int) (rows []value.Row, err error) {
	storedPrefix := prefix
	if v.secret != nil {
		storedPrefix = v.secret.HashPrefix(prefix)
	}
	err = v.scanStored(storedPrefix, v.position(after), func(_ string, row value.Row) bool {
		if !strings.HasPrefix(row.Key, prefix) {
			return true
		}
		row, _ = row.With(v.rules)
		rows, maxBytes = append(rows, row), maxBytes-row.Bytes()
		return maxBytes > 0
	})
	return rows, err
}

// indexed is a row's place in an index.
type indexed struct {
	number   uint64
	position string
}

// firstIndexed returns the first so many in an index, in the order of their numbers.
func (v *view) firstIndexed(kind byte, count int) (first []indexed, err error) {
	prefix := journal.NumberedKey(kind, v.log)
	err = v.rows.Scan(prefix, nil, func(key string, _ []byte) bool {
		first = append(first, indexed{binary.BigEndian.Uint64([]byte(key[len(prefix):][:8])), key[len(prefix)+8:]})
		return len(first) < count
	})
	return first, err
}

// indexKey returns that of a row's place among those that expire or are deleted, or nil.
func (v *view) indexKey(row value.Row) []byte {
	kind, number := byte(journal.KeyDeletion), row.Change
	if row.HasValue() {
		kind, number = journal.KeyExpiry, uint64(expiryOf(row))
	}
	if len(row.Versions) == 0 || number == env.Never {
		return nil
	}
	return append(binary.BigEndian.AppendUint64(journal.NumberedKey(kind, v.log), number), v.position(row.Key)...)
}

// expiryOf returns when the first of a row's values expires.
func expiryOf(row value.Row) int64 {
	first := int64(env.Never)
	for _, v := range row.Versions {
		if v.Gone == "" && !v.Body.Expiry.IsZero() {
			first = min(first, env.Nanos(v.Body.Expiry))
		}
	}
	return first
}
