package gateway

import "runtime/debug"

// release is set by scripts/release, through the linker.
var release string

// Build returns the version of this build. Outside a release it is the one that the go command recorded.
func Build() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
