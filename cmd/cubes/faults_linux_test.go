package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const examplePath = "../../testdata/cubes.txt"

// openTerminal returns the master and slave ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (master, slave *os.File) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no pseudo-terminals:", err)
	}
	t.Cleanup(func() { master.Close() })
	index, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)); err == nil {
		slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", index), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return master, slave
}

func TestSignalStopsRunWithProgressBar(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			if ossignal.Ignored(signal) {
				t.Skip("the test process inherited the signal as ignored")
			}
			t.Parallel()
			master, slave := openTerminal(t)
			var stdout strings.Builder
			command := exec.Command("cubes", "count", "-n", "250",
				"--kernel", "portable", "--threads", "1", examplePath)
			command.Stdout, command.Stderr = &stdout, slave
			if err := errors.Join(command.Start(), slave.Close()); err != nil {
				t.Fatal(err)
			}
			terminalOutput := bufio.NewReader(master)
			for line := ""; !strings.Contains(line, "cell updates/s") || !strings.Contains(line, " left"); {
				var err error
				line, err = terminalOutput.ReadString('\r')
				if err != nil {
					t.Fatalf("reading the terminal: %v, expected a progress bar", err)
				}
			}
			command.Process.Signal(signal)
			rest, _ := io.ReadAll(terminalOutput) // ends with an error when the terminal closes
			status := getExitStatus(command.Wait())
			if status != exitFailure || stdout.Len() > 0 || !strings.Contains(string(rest), "signal") {
				t.Errorf("%v: status %d, stdout %q, stderr %q; expected status 1, no stdout and the signal on stderr",
					command.Args, status, &stdout, rest)
			}
		})
	}
}

func TestSignalStopsBlockedRead(t *testing.T) {
	t.Parallel()
	command := exec.Command("cubes", "count", examplePath, "-")
	stdin, _ := command.StdinPipe()
	defer stdin.Close()
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(stdout)
	lines.ReadString('\n')
	command.Process.Signal(syscall.SIGTERM)
	rest, _ := io.ReadAll(lines)
	if status := getExitStatus(command.Wait()); status != exitFailure || len(rest) > 0 {
		t.Errorf("%v after SIGTERM: status %d, further output %q; expected status 1 and none",
			command.Args, status, rest)
	}
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	command := exec.Command("sh", "-c", `trap "" INT HUP; exec cubes count "$0" -`, examplePath)
	stdin, _ := command.StdinPipe()
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(stdout)
	lines.ReadString('\n')
	command.Process.Signal(syscall.SIGINT)
	command.Process.Signal(syscall.SIGHUP)
	// The input is long enough for the signals to be delivered during the read.
	io.WriteString(stdin, strings.Repeat("\n", 1<<19)+"##\n##")
	stdin.Close()
	if rest, _ := io.ReadAll(lines); command.Wait() != nil || string(rest) != "4\t-\n" {
		t.Errorf("%v after ignored signals: %v, output %q; expected status 0 and the count 4",
			command.Args, command.ProcessState, rest)
	}
}

// The last file is standard input, which keeps the process alive while the test reads its peak memory.
func TestConsecutiveLargeStartsStayWithinBudget(t *testing.T) {
	if os.Getenv("CUBES_EXHAUSTIVE") == "" {
		t.Skip("CUBES_EXHAUSTIVE is not set")
	}
	t.Parallel()
	const budgetKiB = 80 << 10
	path := filepath.Join(t.TempDir(), "large.rle")
	rle := strings.Repeat(strings.Repeat("191ob", 80)+"$", 11_000) + "!"
	if err := os.WriteFile(path, []byte(rle), 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.Command("cubes", "count", "-n", "0", "--max-memory", fmt.Sprint(budgetKiB, "KiB"),
		path, path, path, path, "-")
	stdin, _ := command.StdinPipe()
	stdout, _ := command.StdoutPipe()
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	defer command.Wait()
	defer stdin.Close()
	for lines, i := bufio.NewReader(stdout), 0; i < 4; i++ {
		if line, _ := lines.ReadString('\n'); !strings.HasPrefix(line, "168080000\t") {
			t.Fatalf("%v: line %d is %q, expected the count 168080000", command.Args, i, line)
		}
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int
	if _, err := fmt.Sscan(peak, &peakKiB); err != nil || peakKiB > budgetKiB {
		t.Errorf("%v: VmHWM = %d KiB, %v; expected at most %d KiB", command.Args, peakKiB, err, budgetKiB)
	}
}

func TestResumeAfterSignal(t *testing.T) {
	t.Parallel()
	expected, _ := exec.Command("cubes", "series", "-n", "150", examplePath).Output()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		dir := t.TempDir()
		var stderr strings.Builder
		command := exec.Command("cubes", "series", "-n", "150", "--kernel", "portable", "--threads", "1",
			"--max-memory", "64MiB", "--work-dir", dir, examplePath)
		stdout, _ := command.StdoutPipe()
		command.Stderr = &stderr
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		// The first line is printed during the first strip.
		bufio.NewReader(stdout).ReadString('\n')
		command.Process.Signal(signal)
		io.Copy(io.Discard, stdout)
		err := command.Wait()
		reportsSavedWork := strings.Contains(stderr.String(), "of the work is saved")
		if err == nil || reportsSavedWork != (signal == syscall.SIGTERM) {
			t.Errorf("%v after %v: %v, stderr %q; expected failure, with the saved fraction only for SIGTERM",
				command.Args, signal, command.ProcessState, &stderr)
		}
		got, err := exec.Command("cubes", "series", "-n", "150", "--work-dir", dir, examplePath).Output()
		if err != nil || string(got) != string(expected) {
			t.Errorf("series resumed after %v: output %q, error %v; expected %q", signal, got, err, expected)
		}
	}
}

// The series exceeds outputBufferBytes, and the signal is sent after the first write to the temporary file.
func TestSignalKeepsOldOutputFile(t *testing.T) {
	t.Parallel()
	path := createOldFile(t)
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(events)
	command := exec.Command("cubes", "series", "-n", "1e8", "-o", path, "-")
	stdin, _ := command.StdinPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	defer command.Process.Kill()
	// This exceeds the pipe's capacity, so it returns after checkWritable has removed its own file.
	io.WriteString(stdin, strings.Repeat("\n", 1<<19)+"##\n##")
	if _, err := unix.InotifyAddWatch(events, filepath.Dir(path), unix.IN_MODIFY); err != nil {
		t.Fatal(err)
	}
	stdin.Close()
	if _, err := unix.Read(events, make([]byte, 4096)); err != nil {
		t.Fatal(err)
	}
	command.Process.Signal(syscall.SIGTERM)
	if status := getExitStatus(command.Wait()); status != exitFailure {
		t.Errorf("%v after SIGTERM: status %d, expected %d", command.Args, status, exitFailure)
	}
	checkOnlyFile(t, path, "old")
}
