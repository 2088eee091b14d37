package event

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	separators, digits = "-.", "0123456789"
	// stampSlack is how far a stamp may be from its Job's creation. It is well under an hour, so that at most one Job of an hourly backfill has a stamp.
	stampSlack = 15 * time.Minute
	// A stamp in another time zone has less slack, because it has a chance in each zone.
	zoneSlack, zoneStep, maxZoneOffset = time.Minute, 30 * time.Minute, 14 * time.Hour
)

const datePattern, clockPattern = `^(\d{4})[-.]?(\d\d)[-.]?(\d\d)`, `[-.t]?(\d\d)[-.]?(\d\d)`

// stampForms has the most exact first. Of two stamps in a name, the other one more likely says which data the Job is about.
var stampForms = []struct {
	pattern    *regexp.Regexp
	isCreation func(number string, createdAt time.Time) bool
}{
	{regexp.MustCompile(`^(\d{10})(?:\d{3}){0,3}`), isUnixTime},
	{regexp.MustCompile(datePattern + clockPattern + `[-.]?(\d\d)(?:\d{3})?z?`), isDateAndSecond},
	{regexp.MustCompile(datePattern + clockPattern + `z?`), func(number string, createdAt time.Time) bool { return isDateAndSecond(number+"00", createdAt) }},
	// Two digits after a dash may number a shard.
	{regexp.MustCompile(datePattern + `t?(\d\d)`), isInUTC("2006010215")},
	{regexp.MustCompile(datePattern), isInUTC("20060102")},
}

// cutStamp returns name without the time stamp of its Job's creation. Any other time or number says what the Job works on, and stays.
func cutStamp(name string, createdAt time.Time) (rest string, found bool) {
	if createdAt.IsZero() {
		return name, false
	}
	isDigit := func(i int) bool { return i >= 0 && i < len(name) && name[i] >= '0' && name[i] <= '9' }
	for _, form := range stampForms {
		for start := range len(name) - len("20060102") + 1 {
			if !isDigit(start) || isDigit(start-1) {
				continue
			}
			match := form.pattern.FindStringSubmatch(name[start:])
			if match == nil || isDigit(start+len(match[0])) || !form.isCreation(strings.Join(match[1:], ""), createdAt) {
				continue
			}
			before, after := strings.TrimRight(name[:start], separators), strings.TrimLeft(name[start+len(match[0]):], separators)
			if rest = strings.Trim(before+"-"+after, separators); rest != "" {
				return rest, true
			}
			return name, false
		}
	}
	return name, false
}

func isUnixTime(number string, createdAt time.Time) bool {
	seconds, err := strconv.ParseInt(number, 10, 64)
	return err == nil && createdAt.Sub(time.Unix(seconds, 0)).Abs() <= stampSlack
}

// isDateAndSecond allows another time zone only off the full minute, where no backfill's periods begin.
func isDateAndSecond(number string, createdAt time.Time) bool {
	at, err := time.Parse("20060102150405", number)
	if err != nil {
		return false
	}
	lag := createdAt.Sub(at)
	offset := lag.Round(zoneStep)
	return lag.Abs() <= stampSlack || at.Second() != 0 && offset.Abs() <= maxZoneOffset && (lag-offset).Abs() <= zoneSlack
}

// isInUTC allows no other zone and no slack, or two days of one backfill could both pass.
func isInUTC(layout string) func(string, time.Time) bool {
	return func(number string, createdAt time.Time) bool { return number == createdAt.UTC().Format(layout) }
}
