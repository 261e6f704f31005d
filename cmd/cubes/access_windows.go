package main

import (
	"io/fs"
	"os"
)

// copyAccess does nothing. On Windows a new file inherits the access rules of its directory.
func copyAccess(*os.File, string, fs.FileInfo) {}
