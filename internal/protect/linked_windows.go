package protect

import "io/fs"

// linked assumes the worst, since a FileInfo does not count links here.
func linked(info fs.FileInfo) bool { return info.Mode().IsRegular() }
