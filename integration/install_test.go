package integration

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var testInstalls = flag.Bool("install", false, "test the ways to install Hearsay, which may compile for minutes")

const (
	installModule = "github.com/hearsay/hearsay"
	// installVersion exists only in a module cache that the test removes.
	installVersion = "v0.999.0"
)

func needInstallFlag(t *testing.T) {
	if !*testInstalls {
		t.Skip("it needs -install")
	}
	needTools(t, "bash", "git", "tar")
}

// run has no time limit but go test's, since a command may have to compile everything.
func (u readmeUser) run(line string) string {
	p := u.start(line)
	<-p.exited
	return p.wait(0)
}

// requireNode checks the version of the hearsay on the PATH, and passes an event through its node.
func (u readmeUser) requireNode() {
	for _, line := range []string{"hearsay version", "hearsay --version"} {
		if got := u.run(line); !strings.HasPrefix(got, "hearsay "+installVersion+" (") {
			u.t.Errorf("%s printed %q", line, got)
		}
	}
	u.follow(readmeSection{commands: []string{"hearsay node", "hearsay pub chat hello", "hearsay sub chat --from start --count 1 # prints: hello"}})
}

func TestInstallFromArchive(t *testing.T) {
	needInstallFlag(t)
	out, folder := t.TempDir(), strings.Join([]string{"hearsay", installVersion, runtime.GOOS, runtime.GOARCH}, "_")
	maintainer := readmeUser{t, "..", append(os.Environ(), "OUT="+out)}
	maintainer.run(`go run ./internal/tools/release -o "$OUT" ` + installVersion + " " + runtime.GOOS + "/" + runtime.GOARCH)

	user := readmeUser{t, out, newHome(t, filepath.Join(out, folder))}
	sum := sha256.Sum256([]byte(user.run("cat " + folder + ".tar.gz")))
	sameLines(t, user.run("cat *_checksums.txt"), fmt.Sprintf("%x  %s.tar.gz\n", sum, folder))
	user.run("tar -xzf " + folder + ".tar.gz")
	sameLines(t, user.run("cd "+folder+" && cat LICENSE README.md"), maintainer.run("cat LICENSE README.md"))
	user.run("cd " + folder + " && grep -q '^==== Go: LICENSE' NOTICES.txt && grep -q '^==== github.com/cockroachdb/pebble/.*: LICENSE' NOTICES.txt")
	if settings := user.run("go version -m " + folder + "/hearsay"); !strings.Contains(settings, "CGO_ENABLED=0") || !strings.Contains(settings, "-trimpath=true") {
		t.Errorf("the program was built with:\n%s", settings)
	}
	user.requireNode()
}

// publishWorkingTree returns a git repository that holds the working tree under a tag,
// and an environment in which Go finds the module there and contacts no host.
func publishWorkingTree(t *testing.T) (repository string, env []string) {
	home, repository := t.TempDir(), t.TempDir()
	maintainer := readmeUser{t: t, dir: ".."}
	for name := range strings.SplitSeq(strings.TrimSuffix(maintainer.run("git ls-files -z --cached --others --exclude-standard"), "\x00"), "\x00") {
		data, err := os.ReadFile(filepath.Join("..", name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // deleted, and not yet committed
		}
		to := filepath.Join(repository, name)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o700), os.WriteFile(to, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	config := fmt.Sprintf("[url %q]\ninsteadOf = https://%s\n[user]\nname = Test\nemail = test@example.invalid\n", "file://"+repository, installModule)
	if err := os.WriteFile(filepath.Join(home, "gitconfig"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	bin := filepath.Join(home, "bin")
	env = append(slices.DeleteFunc(newHome(t, bin), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") }),
		"GIT_CONFIG_GLOBAL="+filepath.Join(home, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOENV=off", "GOWORK=off", "GOTOOLCHAIN=local", "GOSUMDB=off", "GOPRIVATE="+installModule, "GONOPROXY="+installModule,
		"GOBIN="+bin, "GOMODCACHE="+filepath.Join(home, "modules"),
		// The real module cache is only read, as a proxy for the other modules.
		"GOPROXY=file://"+strings.TrimSpace(maintainer.run("go env GOMODCACHE"))+"/cache/download",
		// With the settings of a release, those modules are compiled once wherever they lie.
		"GOCACHE="+strings.TrimSpace(maintainer.run("go env GOCACHE")), "GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0",
		"PATH="+strings.Join([]string{bin, strings.TrimSpace(maintainer.run("go env GOROOT")) + "/bin", os.Getenv("PATH")}, ":"))
	readmeUser{t, repository, env}.run("git init -q && git add -A && git commit -q -m Release && git tag " + installVersion)
	return repository, env
}

// TestInstallWithGo follows the sections of the README that TestReadmeCommands leaves out.
func TestInstallWithGo(t *testing.T) {
	needInstallFlag(t)
	repository, env := publishWorkingTree(t)
	// This compiles what the commands below would otherwise have to, within their time limit.
	readmeUser{t, repository, env}.run("go build ./cmd/hearsay")
	readmeUser{t, t.TempDir(), env}.run("go install " + installModule + "/cmd/hearsay@" + installVersion)
	t.Run("a version", func(t *testing.T) { readmeUser{t, t.TempDir(), env}.requireNode() })

	for i, s := range readReadme(t) {
		if !s.needsGo() {
			continue
		}
		t.Run(fmt.Sprint("section ", i), func(t *testing.T) {
			user := readmeUser{t, t.TempDir(), env}
			noError(t, os.Symlink(repository, filepath.Join(user.dir, "..", "hearsay")))
			if slices.ContainsFunc(s.commands, func(line string) bool { return strings.Contains(line, " ./cmd/") }) {
				user.dir = repository
			} else if err := os.WriteFile(filepath.Join(user.dir, "main.go"), []byte(s.program), 0o600); err != nil {
				t.Fatal(err)
			}
			user.follow(s)
		})
	}
}
