package integration

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// markdownPart is a line of prose, or the inside of a fenced block.
type markdownPart struct {
	fenced         bool
	language, text string
}

var (
	markdownFence   = regexp.MustCompile("^\\s*(```+|~~~+)\\s*(\\S*)")
	markdownCode    = regexp.MustCompile("`[^`]*`")
	markdownLink    = regexp.MustCompile(`\]\(<?([^)\s>]+)|^\[[^\]^]+\]:\s+(\S+)|\b(?:src|href)="([^"]+)"`)
	markdownHeading = regexp.MustCompile(`^#+\s+(.*\S)`)
	// notInAnchor is what GitHub drops from a heading: a link's target, and punctuation.
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

func splitMarkdown(text string) (parts []markdownPart) {
	open := ""
	for line := range strings.Lines(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")) {
		switch fence := markdownFence.FindStringSubmatch(line); {
		case open == "" && fence != nil:
			open, parts = fence[1], append(parts, markdownPart{fenced: true, language: fence[2]})
		case open == "":
			parts = append(parts, markdownPart{text: line})
		case fence != nil && strings.HasPrefix(fence[1], open) && fence[2] == "":
			open = ""
		default:
			parts[len(parts)-1].text += line
		}
	}
	return parts
}

// brokenLinks checks the relative links of every Markdown file, and says how many there are.
func brokenLinks(t *testing.T, root fs.FS) (broken []string, count int) {
	links, anchors := map[string][]string{}, map[string]bool{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "node_modules", "dist"}, entry.Name()) {
			return fs.SkipDir
		} else if err != nil || path.Ext(name) != ".md" {
			return err
		}
		text, err := fs.ReadFile(root, name)
		for _, part := range slices.DeleteFunc(splitMarkdown(string(text)), func(p markdownPart) bool { return p.fenced }) {
			if heading := markdownHeading.FindStringSubmatch(part.text); heading != nil {
				first := name + "#" + strings.ReplaceAll(strings.ToLower(notInAnchor.ReplaceAllString(heading[1], "")), " ", "-")
				anchor := first
				for n := 1; anchors[anchor]; n++ {
					anchor = fmt.Sprint(first, "-", n)
				}
				anchors[anchor] = true
			}
			for _, link := range markdownLink.FindAllStringSubmatch(markdownCode.ReplaceAllString(part.text, ""), -1) {
				links[name] = append(links[name], strings.Join(link[1:], ""))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, list := range links {
		for _, text := range list {
			link, err := url.Parse(text)
			if err == nil && link.Scheme != "" {
				continue
			}
			count++
			target := name
			if err == nil && link.Path != "" {
				target = path.Join(path.Dir(name), link.Path)
				_, err = fs.Stat(root, target)
			}
			if err != nil || link.Fragment != "" && path.Ext(target) == ".md" && !anchors[target+"#"+link.Fragment] {
				broken = append(broken, name+": "+text)
			}
		}
	}
	slices.Sort(broken)
	return broken, count
}

func TestMarkdownLinksResolve(t *testing.T) {
	sample := fstest.MapFS{
		"a.md":      {Data: []byte("# Top\r\n[1](docs/b.md#the-x-flag-1) [2](#top) [3](docs) `[4](code)` ![5](lost.png)\n```\n# Fenced\n[6](code)\n```\n[7](#fenced)\n")},
		"docs/b.md": {Data: []byte("## The `x` flag!\n## The x flag\n[1](../a.md#bottom) [2](a.md) [3](https://example.com/)\n")},
	}
	want := []string{"a.md: #fenced", "a.md: lost.png", "docs/b.md: ../a.md#bottom", "docs/b.md: a.md"}
	if broken, _ := brokenLinks(t, sample); !slices.Equal(broken, want) {
		t.Fatalf("the sample's broken links are %q, want %q", broken, want)
	}
	if broken, count := brokenLinks(t, os.DirFS("..")); len(broken) > 0 || count == 0 {
		t.Errorf("of %d links, these lead nowhere:\n%s", count, strings.Join(broken, "\n"))
	}
}
