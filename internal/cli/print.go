package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
)

// printJSON writes a value to standard output as one line.
func (e *env) printJSON(value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	line := text.Bytes()
	if e.stdout.terminal {
		line = appendEscaped(nil, line, true)
	}
	_, err := e.stdout.Write(line)
	return err
}

// table lines up rows for people. Programs have --json.
type table struct {
	out     *output
	columns *tabwriter.Writer
}

func (e *env) newTable() *table {
	return &table{e.stdout, tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)}
}

// row adds a row. One with no cells is a blank line, after which columns start anew.
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = t.out.text(fmt.Sprint(cell))
	}
	_, _ = fmt.Fprintln(t.columns, strings.TrimRight(strings.Join(texts, "\t"), "\t")) // flush reports any error
}

func (t *table) flush() error { return t.columns.Flush() }

// joined returns items with commas between, or a dash if there are none.
func joined[T any](items []T) string {
	if len(items) == 0 {
		return "-"
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ",")
}

// payloadStyle says how payloads are printed.
type payloadStyle struct{ terminal, json, raw bool }

func (s payloadStyle) append(to, data []byte) []byte {
	if s.terminal {
		to = appendEscaped(to, data, s.json)
	} else {
		to = append(to, data...)
	}
	if s.raw {
		return to
	}
	return append(to, '\n')
}
