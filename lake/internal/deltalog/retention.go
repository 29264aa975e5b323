package deltalog

import (
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"week": 7 * day, "day": day, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
	"millisecond": time.Millisecond, "microsecond": time.Microsecond,
}

// Retention returns how long the table keeps both its commits and the files that
// they removed, and the property that sets the shorter of the two times.
func (v *Version) Retention() (keeps time.Duration, property string) {
	const ofFiles, ofLog = "delta.deletedFileRetentionDuration", "delta.logRetentionDuration"
	files, commits := parseInterval(v.properties[ofFiles], 7*day), parseInterval(v.properties[ofLog], 30*day)
	if commits < files {
		return commits, ofLog
	}
	return files, ofFiles
}

// parseInterval reads "interval 1 day 12 hours". Other text gives the fallback.
func parseInterval(text string, fallback time.Duration) (sum time.Duration) {
	const longest = 100 * 365 * day
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return fallback
	}
	for ; len(words) > 0; words = words[2:] {
		n, err := strconv.ParseUint(words[0], 10, 63)
		unit := units[strings.TrimSuffix(words[1], "s")]
		if err != nil || unit == 0 {
			return fallback
		}
		sum = min(sum+min(time.Duration(n), longest/unit)*unit, longest)
	}
	return sum
}
