package values

import (
	"cmp"
	"encoding/binary"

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

func (v *view) rowKey(key string) []byte {
	return append(journal.NumberedKey(journal.KeyValue, v.log), key...)
}

func (v *view) decode(key string, raw []byte) (value.Row, error) {
	row, err := value.Unmarshal(key, raw, v.secret)
	if err != nil {
		return row, journal.Damaged("a value")
	}
	return row, nil
}

// stored returns a row as it was written, which an expiry or a revocation may have overtaken.
func (v *view) stored(key string) (row value.Row, err error) {
	row.Key = key
	if v.log == 0 {
		return row, nil
	}
	readErr := v.rows.Get(v.rowKey(key), func(raw []byte) { row, err = v.decode(key, raw) })
	return row, cmp.Or(readErr, err)
}

// scanStored visits the rows as they were written, until visit returns false.
func (v *view) scanStored(prefix, after string, visit func(value.Row) bool) (err error) {
	if v.log == 0 {
		return nil
	}
	keyStart := len(v.rowKey(""))
	readErr := v.rows.Scan(v.rowKey(prefix), append(v.rowKey(after), 0), func(key string, raw []byte) bool {
		var row value.Row
		row, err = v.decode(key[keyStart:], raw)
		return err == nil && visit(row)
	})
	return cmp.Or(readErr, err)
}

func (v *view) Row(key string) (value.Row, error) {
	row, err := v.stored(key)
	row, _ = row.With(v.rules)
	return row, err
}

func (v *view) Rows(prefix, after string, maxBytes int) (rows []value.Row, err error) {
	err = v.scanStored(prefix, after, func(row value.Row) bool {
		row, _ = row.With(v.rules)
		rows, maxBytes = append(rows, row), maxBytes-row.Bytes()
		return maxBytes > 0
	})
	return rows, err
}

// scanIndex visits the keys in an index, in the order of their numbers, until visit returns false.
func (v *view) scanIndex(kind byte, visit func(number uint64, key string) bool) error {
	prefix := journal.NumberedKey(kind, v.log)
	return v.rows.Scan(prefix, nil, func(key string, _ []byte) bool {
		return visit(binary.BigEndian.Uint64([]byte(key[len(prefix):][:8])), key[len(prefix)+8:])
	})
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
	return append(binary.BigEndian.AppendUint64(journal.NumberedKey(kind, v.log), number), row.Key...)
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
