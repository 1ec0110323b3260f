package sandbox

import (
	"fmt"
	"strings"
)

// The starts of macOS profiles. In a profile the last rule that matches decides.
const (
	seatbeltOwner = `(version 1)
(allow default)
(deny signal process-info* mach-task-name appleevent-send lsopen job-creation)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))
`
	seatbeltDeclared = `(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata sysctl-read)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (subpath "/System/Cryptexes") (subpath "/System/Volumes/Preboot/Cryptexes"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
`
	seatbeltNetwork = `(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`
)

// seatbelt returns the options of macOS's sandbox-exec. Paths go as
// parameters, so that no name of a file can become part of the profile.
func seatbelt(p plan) (options []string) {
	var profile strings.Builder
	switch {
	case !p.declared:
		profile.WriteString(seatbeltOwner)
	case p.network:
		profile.WriteString(seatbeltDeclared + seatbeltNetwork)
	default:
		profile.WriteString(seatbeltDeclared)
	}
	add := func(rule, path string) {
		name := fmt.Sprintf("P%d", len(options)/2)
		options = append(options, "-D", name+"="+path)
		profile.WriteString(strings.ReplaceAll(rule, "PATH", `(param "`+name+`")`) + "\n")
	}
	for _, path := range p.paths() {
		add(map[access]string{
			hidden: "(deny file-read-data file-read-xattr file-write* file-link network-outbound network-bind (subpath PATH))",
			read:   "(allow file-read* file-read-data file-read-xattr (subpath PATH))\n(deny file-write* file-link (subpath PATH))",
			write:  "(allow file-read* file-read-data file-read-xattr file-write* file-link (subpath PATH))",
		}[p.rules[path]], path)
	}
	for _, dir := range p.pinned() {
		add("(deny file-write-unlink (literal PATH))", dir)
	}
	return append(options, "-p", profile.String())
}
