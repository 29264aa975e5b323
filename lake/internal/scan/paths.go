package scan

import (
	"path"
	"strings"

	"github.com/refresher/refresher/internal/store"
)

// splitLocation separates a location's bucket or host from its path, and drops
// its scheme. Writers disagree on whether to record the first two.
func splitLocation(location string) (host, rest string) {
	scheme, rest, found := strings.Cut(location, ":")
	if !found || strings.Contains(scheme, "/") || !strings.HasPrefix(rest, "/") {
		return "", location
	}
	if !strings.HasPrefix(rest, "//") {
		return "", rest
	}
	end := strings.IndexByte(rest[2:], '/')
	if end < 0 {
		return rest[2:], ""
	}
	return rest[2 : 2+end], rest[2+end:]
}

func pathOf(location string) string {
	_, rest := splitLocation(location)
	return rest
}

func sameHost(a, b string) bool { return a == b || a == "" || b == "" }

func sameFile(a, b string) bool {
	hostA, pathA := splitLocation(a)
	hostB, pathB := splitLocation(b)
	return pathA == pathB && sameHost(hostA, hostB)
}

// mayLieBetween reports whether a location, however it is spelled, may be
// within bounds that may have been cut short.
func mayLieBetween(location, low, high string) bool {
	lowPath, highPath := pathOf(low), pathOf(high)
	// Only bounds with the same whole prefix tell how the paths between are spelled.
	if !strings.HasPrefix(lowPath, "/") || len(lowPath) < 2 || len(highPath) < 2 ||
		strings.TrimSuffix(low, lowPath) != strings.TrimSuffix(high, highPath) {
		return true
	}
	p := pathOf(location)
	return p >= lowPath && (p <= highPath || strings.HasPrefix(p, highPath))
}

// moved returns Files for a table that records one folder and lies in another.
// Files outside the recorded folder are read where they are recorded.
func (f *Files) moved(recorded, actual string) *Files {
	if store.Canonical(strings.TrimSuffix(recorded, "/")) == store.Canonical(strings.TrimSuffix(actual, "/")) {
		return f
	}
	oldHost, oldFolder := splitLocation(recorded)
	oldFolder = strings.TrimSuffix(path.Clean(oldFolder), "/") + "/"
	moved := *f
	moved.locate = func(location string) string {
		host, rest := splitLocation(location)
		for _, spelling := range []string{rest, path.Clean(rest)} {
			if inside, ok := strings.CutPrefix(spelling, oldFolder); ok && sameHost(host, oldHost) {
				return store.Join(actual, inside)
			}
		}
		return location
	}
	return &moved
}
