package bitgrid_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bitgrid/internal/fixture"
)

// testOnlyPackages are outside the order of imports, and no other package may import them.
var testOnlyPackages = []string{"bench", "fixture", "engine/enginetest"}

// TestImportOrder enforces the table of packages in docs/design.md.
func TestImportOrder(t *testing.T) {
	order := readPackageOrder(t)
	imports := listPackages(t, "Imports")
	for _, name := range order {
		if _, exists := imports[name]; !exists {
			t.Errorf("docs/design.md lists %s, which does not exist", name)
		}
	}
	for importer, importedNames := range imports {
		if slices.Contains(testOnlyPackages, importer) {
			continue
		}
		index := slices.Index(order, importer)
		if index < 0 {
			t.Errorf("docs/design.md does not list %s", importer)
			continue
		}
		for _, imported := range importedNames {
			if !slices.Contains(order[index+1:], imported) {
				t.Errorf("%s imports %s, which docs/design.md does not list after it", importer, imported)
			}
		}
	}
}

// TestForbiddenDependencies checks the dependencies, direct or not, that the order alone would allow.
func TestForbiddenDependencies(t *testing.T) {
	dependencies := listPackages(t, "Deps")
	if names := dependencies["bench/reference"]; len(names) > 0 {
		t.Errorf("bench/reference depends on %v, expected no shared code", names)
	}
	for _, forbidden := range []string{"opencl", "bitgrid/mpi"} {
		if slices.Contains(dependencies["bitgrid"], forbidden) {
			t.Errorf("bitgrid depends on %s, which must stay optional", forbidden)
		}
	}
}

// readPackageOrder returns the names in the first column of the table of packages.
func readPackageOrder(t *testing.T) []string {
	document := string(fixture.Must(os.ReadFile("../docs/design.md")))
	_, section, found := strings.Cut(document, "## The packages")
	if !found {
		t.Fatal(`docs/design.md has no section "The packages"`)
	}
	section, _, _ = strings.Cut(section, "\n## ")
	var names []string
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?`) \\|").FindAllStringSubmatch(section, -1) {
		names = append(names, strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ")...)
	}
	return names
}

// listPackages maps each package of the module to the module's packages in the given field of `go list`.
// Names are written as in docs/design.md.
func listPackages(t *testing.T, field string) map[string][]string {
	command := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "conwaycubes/...")
	command.Stderr = t.Output()
	packages := map[string][]string{}
	for line := range strings.Lines(string(fixture.Must(command.Output()))) {
		var names []string
		for path := range strings.FieldsSeq(line) {
			if name, isInModule := strings.CutPrefix(path, "conwaycubes/"); isInModule {
				names = append(names, strings.TrimPrefix(name, "bitgrid/internal/"))
			}
		}
		packages[names[0]] = names[1:]
	}
	return packages
}
