package schedules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Cron is the series of times that a cron expression names. It is a
// [cron.Schedule].
//
// When the clocks change, a time that is skipped fires at the change, and one
// that is repeated fires the first time. An expression that names every hour
// follows elapsed time instead, and so leaves no gap.
type Cron struct {
	text string
	// zone is nil until the expression or In gives one, and then means UTC.
	zone   *time.Location
	fields cron.SpecSchedule
	every  time.Duration
}

var zonePrefix = regexp.MustCompile(`^(?:CRON_)?TZ=(\S*)\s*`)

// ParseCron reads five fields, or a word such as @daily or "@every 90s". Either
// may follow CRON_TZ=ZONE.
func ParseCron(text string) (*Cron, error) {
	c := &Cron{text: strings.TrimSpace(text)}
	rest := c.text
	if match := zonePrefix.FindStringSubmatch(rest); match != nil {
		zone, err := time.LoadLocation(match[1])
		if err != nil || match[1] == "" || match[1] == "Local" {
			return nil, fmt.Errorf("unknown time zone %q", match[1])
		}
		c.zone, rest = zone, rest[len(match[0]):]
	}
	if zonePrefix.MatchString(rest) {
		return nil, errors.New("it has two time zones")
	}
	fields := strings.Fields(rest)
	if len(fields) == 5 {
		fields[4] = sundayAsZero(fields[4])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	switch parsed := parsed.(type) {
	case cron.ConstantDelaySchedule:
		// The library rounds whatever it is given to a second or more.
		if given, _ := time.ParseDuration(fields[1]); given != parsed.Delay {
			return nil, errors.New("@every takes a whole number of seconds, at least one")
		}
		c.every = parsed.Delay
	case *cron.SpecSchedule:
		c.fields = *parsed
		if c.fields.Minute == 0 || c.fields.Hour == 0 || c.Next(time.Unix(0, 0)).IsZero() {
			return nil, errors.New("it names no time that exists")
		}
	}
	return c, nil
}

var rangeToSeven = regexp.MustCompile(`^([0-7])(?:-7(?:/([1-9]))?)?$`)

// sundayAsZero respells weekday 7, which crontabs allow and the library does not.
func sundayAsZero(field string) string {
	terms := strings.Split(field, ",")
	for i, term := range terms {
		match := rangeToSeven.FindStringSubmatch(term)
		if match == nil || !strings.Contains(term, "7") {
			continue
		}
		var days []string
		for day, step := match[1][0]-'0', cmp.Or(match[2], "1")[0]-'0'; day <= 7; day += step {
			days = append(days, fmt.Sprint(day%7))
		}
		terms[i] = strings.Join(days, ",")
	}
	return strings.Join(terms, ",")
}

// In returns the schedule in a time zone, unless its expression names its own.
func (c *Cron) In(zone *time.Location) *Cron {
	placed := *c
	placed.zone = cmp.Or(c.zone, zone)
	return &placed
}

// String returns the expression.
func (c *Cron) String() string { return c.text }

// Next returns the first time of the series that is after the given one. The
// times of @every are multiples of its interval since 1970, so that all
// processes agree on them.
func (c *Cron) Next(after time.Time) time.Time {
	const allHours = 1<<24 - 1
	fields, zone := c.fields, cmp.Or(c.zone, time.UTC)
	if seconds := int64(c.every / time.Second); seconds > 0 {
		past := (after.Unix()%seconds + seconds) % seconds
		return time.Unix(after.Unix()-past+seconds, 0).UTC()
	}
	if fields.Hour&allHours == allHours {
		fields.Location = zone
		return fields.Next(after).UTC()
	}
	// Readings of the wall clock are held as UTC, where each exists once.
	fields.Location = time.UTC
	for wall := after.Add(offsetAt(after, zone)); ; {
		if wall = fields.Next(wall); wall.IsZero() {
			return wall
		}
		if next := firstShowing(wall, zone); next.After(after) {
			return next.UTC()
		}
	}
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstShowing returns when a zone's clocks first show a reading, or jump past it.
func firstShowing(wall time.Time, zone *time.Location) time.Time {
	before, after := offsetAt(wall.Add(-24*time.Hour), zone), offsetAt(wall.Add(24*time.Hour), zone)
	for _, offset := range []time.Duration{before, after} {
		if t := wall.Add(-offset); offsetAt(t, zone) == offset {
			return t
		}
	}
	jump, _ := wall.Add(-before).In(zone).ZoneBounds()
	return jump
}

// LongestGap returns the longest wait between two times of the series, in the
// year from a given time or its first 50,000 times.
func (c *Cron) LongestGap(from time.Time) time.Duration {
	var longest time.Duration
	at, end := c.Next(from), from.AddDate(1, 0, 0)
	for range 50_000 {
		next := c.Next(at)
		longest = max(longest, next.Sub(at))
		if at = next; at.IsZero() || at.After(end) {
			break
		}
	}
	return longest
}

// maxStartDelay is how long after its tick a run is still taken to belong to it.
const maxStartDelay = time.Minute

// tickOf returns the tick that started a run at t, or t if none did. Without it,
// a second's delay in starting would decide whether a table is due.
func (c *Cron) tickOf(t time.Time) time.Time {
	tick := t
	for next := c.Next(t.Add(-maxStartDelay)); !next.IsZero() && !next.After(t); next = c.Next(next) {
		tick = next
	}
	return tick
}

// interval is the usual time between ticks, nights and weekends aside.
func (c *Cron) interval(now time.Time) time.Duration {
	first := c.Next(now)
	second := c.Next(first)
	return max(time.Second, min(second.Sub(first), c.Next(second).Sub(second)))
}
