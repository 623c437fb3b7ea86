package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// edit replaces text in a sample. breaks is a subject that must then be reported, or "" if nothing may be.
type edit struct{ from, to, breaks string }

func judge(t *testing.T, sample string, describe func(string) facts, edits []edit) {
	recorded := describe(sample)
	for _, e := range edits {
		if !strings.Contains(sample, e.from) {
			t.Fatalf("the sample has no %q", e.from)
		}
		err := broken(recorded, describe(strings.ReplaceAll(sample, e.from, e.to)))
		if e.breaks == "" && err != nil || e.breaks != "" && (err == nil || !strings.Contains(err.Error(), "\n- "+e.breaks+":")) {
			t.Errorf("%q to %q should break %q, and gave: %v", e.from, e.to, e.breaks, err)
		}
	}
}

const goSample = `package inner
type Stats struct { Count int "json:\"count\"" }
func (Stats) Sum() int
type Base struct { Depth int }
func (*Base) Reset()
type Result struct { Next *Result; Code int }
type Yielded struct { Row int }
type Config struct { Knob int }
type Sink interface { Write() }
---
package m
import "m/internal/inner"
const Max = 10
var Err error
func Open(name string, options ...Option) (*Node, error)
func Run() inner.Result
func Rows() func(yield func(inner.Yielded) bool)
func Drain(inner.Sink)
func Map[T any](T) []byte { return nil }
type Option func(*inner.Config)
type Stats = inner.Stats
type Node struct { inner.Base; open bool }
func (*Node) Close() error
type Key struct { part; ID [4]int }
func (Key) String() string
type part struct { Kind int }
type Store interface { Get() }
type Sealed interface { Put(); sealed() }
`

type oneImport struct{ *types.Package }

func (i oneImport) Import(string) (*types.Package, error) { return i.Package, nil }

func describeGo(sample string) facts {
	check := func(path, source string, imported *types.Package) *types.Package {
		files := token.NewFileSet()
		config := types.Config{Importer: oneImport{imported}, IgnoreFuncBodies: true}
		return must(config.Check(path, files, []*ast.File{must(parser.ParseFile(files, path, source, 0))}, nil))
	}
	inner, public, _ := strings.Cut(sample, "---")
	return goFacts("m", []*types.Package{check("m", public, check("m/internal/inner", inner, nil))})
}

func TestGoBreaks(t *testing.T) {
	judge(t, goSample, describeGo, []edit{
		{"var Err error", "", "m.Err"},
		{"Err error", "Err string", "m.Err"},
		{"Max = 10", "Max = 11", "m.Max"},
		{"Max = 10", "Max int = 10", "m.Max"},
		{"name string", "name []byte", "m.Open"},
		{"...Option", "[]Option", "m.Open"},
		{"T any", "T comparable", "m.Map"},
		{"Close() error", "Close()", "m.Node.Close"},
		{"(Key) String", "(*Key) String", "m.Key.String"},
		{"[4]int", "[5]int", "m.Key.ID"},
		{"[4]int", "[4]int; tags []string", "m.Key"},
		{"Get()", "Get(); Set()", "m.Store"},
		{"Get()", "Get(); sealed()", "m.Store"},
		{"Write()", "Write(); Flush()", "m.Drain/param/0/hidden"},
		{"Put();", "", "m.Sealed.Put"},
		{"Count int", "Count uint", "m.Stats.Count"},
		{`\"count\"`, `\"total\"`, "m.Stats.Count"},
		{"Sum()", "Total()", "m.Stats.Sum"},
		{"Depth int", "depth int", "m.Node.Depth"},
		{"Reset()", "reset()", "m.Node.Reset"},
		{"Kind int", "Kind string", "m.Key.Kind"},
		{"part; ID", "part part; ID", "m.Key.Kind"},
		{"Code int", "", "m.Run/result/0/hidden.Code"},
		{"Row int", "", "m.Rows/result/0/param/0/param/0/hidden.Row"},

		{"var Err error", "var Err, Other error", ""},
		{"Code int", "Code, More int", ""},
		{"Put();", "Put(); Take();", ""},
		{"name string", "path string", ""},
		{"[]byte", "[]uint8", ""},
		{"open bool", "queue []int", ""},
		{"Knob int", "", ""},
		{"Result", "Outcome", ""},
	})
}

// describeCommands takes a line for each command, and one for each of its flags.
func describeCommands(sample string) facts {
	root := &cobra.Command{Use: "h"}
	var cmd *cobra.Command
	for line := range strings.Lines(sample) {
		switch w := strings.Fields(line); w[0] {
		case "command":
			cmd = &cobra.Command{Use: w[1], Aliases: w[2:]}
			root.AddCommand(cmd)
		case "string":
			cmd.Flags().StringP(w[1], w[2], w[3], "")
		case "bool":
			cmd.Flags().Bool(w[1], false, "")
		case "required":
			cmd.Flags().String(w[1], "", "")
			_ = cmd.MarkFlagRequired(w[1])
		}
	}
	return commandFacts(root)
}

func TestCommandBreaks(t *testing.T) {
	judge(t, "command node serve\nstring peer p none\ncommand pub\nbool json", describeCommands, []edit{
		{"command pub", "command publish", "h pub"},
		{" serve", "", "h node"},
		{"bool json", "bool raw", "h pub --json"},
		{"bool json", "string json j false", "h pub --json"},
		{" p ", " q ", "h node --peer"},
		{"none", "all", "h node --peer"},
		{"peer", "peers", "setting peer"},
		{"bool json", "bool json\nrequired key", "h pub"},
		{"bool json", "bool json\nbool raw\ncommand sub", ""},
	})
}

const httpSample = `
paths:
  /a:
    get:
      operationId: a
      summary: Words
      parameters: [{ $ref: "#/components/parameters/n" }]
      responses: { "200": { content: { application/json: { schema: { $ref: "#/components/schemas/A" } } } } }
components:
  parameters:
    n: { name: count, in: query, schema: { type: integer } }
  schemas:
    A: { type: object, properties: { name: { type: string }, code: { enum: [x, z] } } }
`

func TestHTTPBreaks(t *testing.T) {
	judge(t, httpSample, func(sample string) facts { return must(httpFacts([]byte(sample))) }, []edit{
		{"/a:", "/b:", "GET /a"},
		{"get:", "post:", "GET /a"},
		{"name: count", "name: limit", "GET /a ?count"},
		{"type: integer", "type: integer, maximum: 9", "GET /a ?count"},
		{"parameters: [", "parameters: [{ name: key, in: query, required: true }, ", "GET /a"},
		{`"200"`, `"201"`, "GET /a 200 application/json"},
		{"name: { type: string }, ", "", "A.name"},
		{"type: string", "type: boolean", "A.name"},
		{"[x, z]", "[x]", "A.code"},

		{"Words", "Other words", ""},
		{"[x, z]", "[w, x, z]", ""},
		{"parameters: [", "parameters: [{ name: key, in: query }, ", ""},
		{"properties: {", "properties: { more: { type: string },", ""},
	})
}

func TestMetricBreaks(t *testing.T) {
	judge(t, "# TYPE hearsay_a gauge\nhearsay_a{state=\"up\"} 1\n", metricFacts, []edit{
		{"hearsay_a", "hearsay_b", `hearsay_a{state="up"}`},
		{"gauge", "counter", `hearsay_a{state="up"}`},
		{"state", "kind", `hearsay_a{state="up"}`},
		{" 1\n", " 2\nhearsay_a{state=\"down\"} 1\n", ""},
	})
}

func TestProtoBreaks(t *testing.T) {
	const sample = `syntax = "proto3"; package hearsay.v1;
		message A { uint64 seq = 1; oneof body { bytes data = 2; } enum State { OFF = 0; ON = 1; } message B { string name = 1; } }`
	judge(t, sample, func(source string) facts {
		compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"a.proto": source})}}
		var files protoregistry.Files
		if err := files.RegisterFile(must(compiler.Compile(t.Context(), "a.proto"))[0]); err != nil {
			t.Fatal(err)
		}
		return protoFacts(&files)
	}, []edit{
		{"seq = 1", "seq = 3", "hearsay.v1.A.seq"},
		{"uint64", "fixed64", "hearsay.v1.A.seq"},
		{"uint64", "repeated uint64", "hearsay.v1.A.seq"},
		{"oneof body { bytes data = 2; }", "bytes data = 2;", "hearsay.v1.A.data"},
		{"ON = 1", "ON = 2", "hearsay.v1.A.State.ON"},
		{"string name = 1;", "", "hearsay.v1.A.B.name"},
		{"seq = 1;", "seq = 1; bool more = 3;", ""},
	})
}
