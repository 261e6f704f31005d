package main

import "os"

// openDescriptor returns nil, because Windows has no paths for descriptors.
func openDescriptor(string, *os.File) (*os.File, error) { return nil, nil }
