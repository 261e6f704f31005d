package ranks

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"sync"
)

// checkSameBuild returns an error on each rank whose executable differs from that of rank 0.
// Different builds may encode or interpret messages differently. Version numbers would
// not distinguish two builds from modified source, so it compares the files' hashes.
func checkSameBuild(ctx context.Context, t Transport) error {
	if getRankCount(t) == 1 {
		return nil
	}
	hash, err := hashExecutable()
	if err != nil {
		return fmt.Errorf("cannot compare the executable with those of the other ranks: %w", err)
	}
	rootHash, err := Broadcast(ctx, t, hash)
	if err == nil && hash != rootHash {
		return fmt.Errorf(
			"the executable has SHA-256 %.16s, expected %.16s as on rank 0; all ranks must run the same build",
			hash, rootHash)
	}
	return err
}

// hashExecutable returns the SHA-256 of this process's executable file in hexadecimal.
var hashExecutable = sync.OnceValues(func() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
})
