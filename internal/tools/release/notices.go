package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents|unlicense)`)

// notices joins the licences of Go and of every module in the program, which ask to travel with it.
func notices(ctx context.Context, system, arch string) (member, error) {
	const format = `{{if .Standard}}Go	{{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Version}}	{{.Module.Dir}}{{end}}`
	listed, err := goFor(ctx, system, arch, "list", "-deps", "-f", format, "./cmd/hearsay").Output()
	if err != nil {
		return member{}, err
	}
	text := []byte("Hearsay includes the following software, under these licences.\n")
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		if module, dir, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
			text, err = appendLicences(text, module, dir)
			if err != nil {
				return member{}, err
			}
		}
	}
	return member{"NOTICES.txt", 0o644, text}, nil
}

func appendLicences(text []byte, module, dir string) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	before := len(text)
	for _, entry := range entries {
		if entry.IsDir() || !licenceFile.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n==== %s: %s\n\n%s", module, entry.Name(), data)
	}
	if len(text) == before {
		return nil, fmt.Errorf("%s has no licence file in %s; find its terms before shipping it", module, dir)
	}
	return text, nil
}
