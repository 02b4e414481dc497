//go:build !linux

package perfdata

import "os"

// growPipe does nothing: only Linux can resize a pipe.
func growPipe(*os.File) {}
