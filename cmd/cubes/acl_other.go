//go:build unix && !linux

package main

import "os"

// copyACL returns true, because on these systems an access control list does not change the meaning of a mode.
func copyACL(*os.File, string, bool) bool { return true }
