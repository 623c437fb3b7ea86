package main

import (
	"context"
	"errors"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/hearsay/hearsay"

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// loadPublic returns the packages at root that another module can import.
func loadPublic(ctx context.Context, root string) (public []*types.Package, err error) {
	config := &packages.Config{Context: ctx, Dir: root, Mode: packages.NeedName | packages.NeedFiles}
	listed, err := packages.Load(config, "./...")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, pkg := range listed {
		// go test reuses a result unless a file that this very process looked at has changed.
		_, _ = os.Stat(pkg.Dir)
		for _, file := range pkg.GoFiles {
			_, _ = os.Stat(file)
		}
		if len(pkg.GoFiles) > 0 && pkg.Name != "main" && !isInternal(pkg.PkgPath) {
			paths = append(paths, pkg.PkgPath)
		}
	}
	config.Mode = packages.NeedName | packages.NeedTypes
	loaded, err := packages.Load(config, paths...)
	for _, pkg := range loaded {
		for _, problem := range pkg.Errors {
			err = errors.Join(err, fmt.Errorf("%s does not compile: %w", pkg.PkgPath, problem))
		}
		public = append(public, pkg.Types)
	}
	return public, err
}
