package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
)

// load returns the flags that end up set, or the error.
func load(t *testing.T, file string, environment []string, args ...string) string {
	flags := pflag.NewFlagSet("node", pflag.ContinueOnError)
	flags.StringArray("peer", nil, "")
	flags.String("network", "", "")
	flags.String("secret-file", "", "")
	flags.Bool("discover", false, "")
	flags.Int("retain-events", 0, "")
	dir := t.TempDir()
	path := filepath.Join(dir, "hearsay.toml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil || flags.Parse(args) != nil {
		t.Fatal(err, args)
	}
	words, err := FromEnvironment(flags, environment)
	if err == nil {
		_, err = FromFile(flags, path, "secret-file")
	}
	if err != nil {
		return err.Error()
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			words = append(words, fmt.Sprintf("%s=%s", flag.Name, flag.Value))
		}
	})
	return filepath.ToSlash(strings.ReplaceAll(strings.Join(words, " "), dir, "DIR"))
}

const sample = "# a node\npeer = [\"a\", \"b\"]\nnetwork = \"file\"\nsecret-file = \"net.secret\"\ndiscover = true\nretain-events = 1_000\n"

func TestFileAsEditorsSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, file := range []string{
		sample, utf16, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n\r\n"), strings.ReplaceAll(sample, "\n", "\r"),
		strings.NewReplacer("secret-file", "Secret_File", "true", `"Yes"`).Replace(sample),
	} {
		if got, want := load(t, file, nil), "discover=true network=file peer=[a,b] retain-events=1000 secret-file=DIR/net.secret"; got != want {
			t.Errorf("%q gives %s", file, got)
		}
	}
}

func TestFlagsComeBeforeVariablesAndVariablesBeforeTheFile(t *testing.T) {
	environment := []string{"HEARSAY_NETWORK=variable", "HEARSAY_PEER=c, d e", "HEARSAY_DISCOVER=off", "HEARSAY_SECRET_FILE=x y", "HEARSAY_COLOUR=h", "HOME=/"}
	if got, want := load(t, sample, environment, "--network=flag"), "HEARSAY_COLOUR discover=false network=flag peer=[c,d,e] retain-events=1000 secret-file=x y"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for input, says := range map[string]string{
		"peers = []":                      `no key "peers"; did you mean peer?`,
		`secret-file = "~/x"`:             "only a shell expands",
		"colour = 1":                      `no key "colour"; the keys are`,
		"[node]\npeer = []":               `"node" starts a table`,
		"\nnetwork = prod":                "line 2:",
		"network: prod":                   "line 1:",
		"network = 'a'\nnetwork = 'b'":    "line 2:",
		"network = 'a'\nNetwork = 'b'":    "the same key",
		"network = ['a']":                 "network: it takes one value",
		"network = false":                 "network: it is no switch",
		"secret-file = ''":                "secret-file: it is empty",
		"retain-events = 1.5":             "retain-events: write text",
		"discover = 'maybe'":              `discover: "maybe" is neither`,
		"network = '\xe9'":                "not UTF-8",
		"HEARSAY_SECRETFILE=x":            `"HEARSAY_SECRETFILE"; did you mean HEARSAY_SECRET_FILE?`,
		"HEARSAY_SECRET_FILE=":            "HEARSAY_SECRET_FILE is empty",
		"HEARSAY_RETAIN_EVENTS=a million": `HEARSAY_RETAIN_EVENTS: "a million"`,
	} {
		file, environment := input, []string(nil)
		if strings.HasPrefix(input, Prefix) {
			file, environment = "", []string{input}
		}
		if got := load(t, file, environment); !strings.Contains(got, says) {
			t.Errorf("%q gives %s, want %s", input, got, says)
		}
	}
}

func TestVariablesOfAKubernetesServiceAreLeftAlone(t *testing.T) {
	flags := pflag.NewFlagSet("node", pflag.ContinueOnError)
	flags.String("http-host", "", "")
	for _, service := range []string{"HEARSAY", "HEARSAY_HTTP", "HEARSAY_NODE_0"} {
		var environment []string
		for _, entry := range []string{
			"SERVICE_HOST=10.0.0.11", "SERVICE_PORT=80", "SERVICE_PORT_WEB_UI=80", "PORT=tcp://10.0.0.11:80", "PORT=udp://[fd00::b]:4001",
			"PORT_80_TCP=tcp://10.0.0.11:80", "PORT_80_TCP_PROTO=tcp", "PORT_80_TCP_PORT=80", "PORT_4001_UDP_ADDR=10.0.0.11",
		} {
			environment = append(environment, service+"_"+entry)
		}
		if unknown, err := FromEnvironment(flags, environment); len(unknown) > 0 || err != nil {
			t.Errorf("%s: got %q and %v", service, unknown, err)
		}
	}
	if _, err := FromEnvironment(flags, []string{"HEARSAY_HTTP_PORT=8080"}); err == nil {
		t.Error("a person's guess at a setting was ignored")
	}
}
