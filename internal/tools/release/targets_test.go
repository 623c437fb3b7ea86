package main

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

var checkTargets = flag.Bool("targets", false, "type-check the module for macOS and Windows")

// typeErrors checks the module in dir as if for target. It is many times quicker
// than compiling, since it reads only the declarations of other modules.
func typeErrors(t *testing.T, dir, target string) (found []string) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		t.Fatal(err)
	}
	system, arch, _ := strings.Cut(target, "/")
	loaded, err := packages.Load(&packages.Config{
		Context: t.Context(), Dir: dir, Mode: packages.LoadSyntax | packages.NeedDeps,
		Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch),
		ParseFile: func(files *token.FileSet, name string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
			if err == nil && !strings.HasPrefix(name, dir) {
				for _, declaration := range file.Decls {
					if function, ok := declaration.(*ast.FuncDecl); ok {
						function.Body = nil
					}
				}
			}
			return file, err
		},
	}, "./...")
	if err != nil || len(loaded) == 0 {
		t.Fatalf("%d packages were loaded: %v", len(loaded), err)
	}
	for _, pkg := range loaded {
		for _, problem := range pkg.Errors {
			found = append(found, problem.Error())
		}
	}
	return found
}

func TestOtherSystemsTypeCheck(t *testing.T) {
	if !*checkTargets {
		t.Skip("it needs -targets")
	}
	if found := typeErrors(t, "testdata/unixonly", "windows/amd64"); len(found) != 1 || !strings.Contains(found[0], "syscall.Kill") {
		t.Fatalf("a call that Windows lacks gave %q", found)
	}
	// The other tests compile for Linux, and no file of ours depends on the processor.
	for _, target := range []string{"darwin/arm64", "windows/amd64"} {
		for _, problem := range typeErrors(t, "../../..", target) {
			t.Errorf("%s: %s", target, problem)
		}
	}
}
