package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"image"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"conwaycubes/bench/reference"
	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid/device"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"cubes": main,
		"cubes-with-wrong-solver": func() {
			references := verify.References()
			references[0].New = func(start []image.Point, dims int) (verify.Solver, error) {
				solver, err := reference.NewDense(start, dims)
				return noStepSolver{solver}, err
			}
			os.Exit(runCommand(references))
		},
	})
}

// A noStepSolver is an incorrect reference solver: its cells never change.
type noStepSolver struct{ verify.Solver }

func (noStepSolver) Step() {}

// getExitStatus returns the exit status in err, the result of running a command, or -1 if it has none.
func getExitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

func TestScripts(t *testing.T) {
	t.Parallel()
	dataDir, err := filepath.Abs("../../testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("DATA", dataDir)
			// OpenCL drivers are found through the loader's path, and cache compiled kernels in the home directory.
			for _, name := range []string{"HOME", "LD_LIBRARY_PATH", "OCL_ICD_VENDORS", "XDG_CACHE_HOME"} {
				if value, isSet := os.LookupEnv(name); isSet {
					env.Setenv(name, value)
				}
			}
			return nil
		},
		// [opencl] holds if there is an OpenCL device, or if the environment requires one.
		// [exists:PATH] holds if there is a file at PATH.
		Condition: func(condition string) (bool, error) {
			if path, found := strings.CutPrefix(condition, "exists:"); found {
				_, err := os.Stat(path)
				return err == nil, nil
			}
			if condition != "opencl" {
				return false, errors.New("unknown condition " + condition)
			}
			_, err := device.List()
			return err == nil || os.Getenv("CUBES_REQUIRE_OPENCL") != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits STATUS PROGRAM ARG... runs PROGRAM and checks that its exit status is STATUS.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := getExitStatus(ts.Exec(args[1], args[2:]...)); strconv.Itoa(got) != args[0] {
					ts.Fatalf("%s: exit status %d, expected %s", args[1], got, args[0])
				}
			},
		},
	})
}

func TestCountInputForms(t *testing.T) {
	t.Parallel()
	const dir = "../../testdata/forms"
	text, err := os.ReadFile(dir + "/expected.tsv")
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		path := filepath.Join(dir, row[0])
		expectedError := row[3]
		for dims, expectedCount := range map[string]string{"3": row[1], "4": row[2]} {
			var stderr strings.Builder
			command := exec.Command("cubes", "count", "--dims", dims, path)
			command.Stderr = &stderr
			stdout, err := command.Output()
			if strings.TrimSpace(string(stdout)) != expectedCount ||
				getExitStatus(err) != min(len(expectedError), 1) ||
				!strings.Contains(stderr.String(), expectedError) {
				t.Errorf("%v: stdout %q, stderr %q, error %v; expected count %q and error %q",
					command.Args, stdout, &stderr, err, expectedCount, expectedError)
			}
		}
	}
}
