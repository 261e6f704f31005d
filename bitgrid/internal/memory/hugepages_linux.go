package memory

import "golang.org/x/sys/unix"

// adviseHugePages requests transparent huge pages for pages. It ignores the
// error, because a kernel built without them rejects the request.
func adviseHugePages(pages []byte) { _ = unix.Madvise(pages, unix.MADV_HUGEPAGE) }
