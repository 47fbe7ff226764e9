// Package schedule turns a cron expression and a time zone into slots.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Cron may run where there is no zone database.

	"github.com/robfig/cron/v3"
)

// Schedule gives the times at which something is due.
type Schedule struct {
	spec cron.Schedule
	Zone *time.Location
	// byClock is set when it names hours. Those happen once a day, whatever daylight saving does.
	byClock bool
}

var fieldSizes = []int{60, 24, 31, 12, 7}

// Parse reads five cron fields or a word such as @daily. The zone defaults to UTC.
func Parse(expression, zone string) (s Schedule, err error) {
	fields := strings.Fields(expression)
	if len(fields) > 0 && strings.HasPrefix(strings.TrimPrefix(fields[0], "CRON_"), "TZ=") {
		_, named, _ := strings.Cut(fields[0], "=")
		if zone != "" && zone != named {
			return s, errors.New("it names two time zones")
		}
		zone = named
		fields = fields[1:]
	}
	if s.Zone, err = time.LoadLocation(cmp.Or(zone, "UTC")); err != nil {
		return s, fmt.Errorf("%q is not a time zone such as Europe/Berlin", zone)
	}
	if len(fields) == 0 || !strings.HasPrefix(fields[0], "@") {
		if err := tidy(fields); err != nil {
			return s, err
		}
	} else if fields[0] == "@every" {
		if every, err := time.ParseDuration(strings.Join(fields[1:], "")); err != nil || every < time.Minute {
			return s, errors.New("@every takes a minute or more, in h and m, such as @every 24h")
		}
	}
	if s.spec, err = cron.ParseStandard(strings.Join(fields, " ")); err != nil {
		return s, fmt.Errorf("%w; a field takes numbers, names, *, a-b, a,b and */n, but not L, W or #", err)
	}
	if spec, isFields := s.spec.(*cron.SpecSchedule); isFields {
		const everyHour = 1<<24 - 1
		s.byClock = spec.Hour&everyHour != everyHour
		spec.Location = s.Zone
		if s.byClock {
			spec.Location = time.UTC
		}
	}
	if s.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return s, errors.New("that time never comes")
	}
	return s, nil
}

// tidy refuses what the parser would take to mean something else, and lets 7 be Sunday.
func tidy(fields []string) error {
	if len(fields) != len(fieldSizes) {
		return fmt.Errorf("it has %d fields, not five: minute, hour, day, month and weekday", len(fields))
	}
	for i, field := range fields {
		parts := strings.Split(field, ",")
		for k, part := range parts {
			span, stepText, _ := strings.Cut(part, "/")
			step, _ := strconv.Atoi(cmp.Or(stepText, "1"))
			if part == "" || step > fieldSizes[i] || strings.Contains(part, "=") {
				return fmt.Errorf("%q is empty, or steps further than its field goes; for long intervals use @every", part)
			}
			from, toSunday := strings.CutSuffix(span, "-7")
			first, err := strconv.Atoi(from)
			switch {
			case i != 4 || err != nil:
			case first == 7:
				parts[k] = "0"
			case toSunday && step > 0:
				parts[k] = fmt.Sprintf("%d-6/%d", first, step)
				if (7-first)%step == 0 {
					parts[k] += ",0"
				}
			}
		}
		fields[i] = strings.Join(parts, ",")
	}
	return nil
}

// Next is the first slot after a time, or the zero time.
func (s Schedule) Next(after time.Time) time.Time {
	if !s.byClock {
		return s.spec.Next(after).In(s.Zone)
	}
	for clock := s.clock(after); ; {
		clock = s.spec.Next(clock)
		if clock.IsZero() {
			return clock
		}
		if slot := s.instant(clock); slot.After(after) {
			return slot
		}
	}
}

// clock is what the zone's clocks show at t, as if that were UTC.
func (s Schedule) clock(t time.Time) time.Time {
	_, offset := t.In(s.Zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant is when the clocks first show a time or, if they skip it, the end of the gap.
func (s Schedule) instant(clock time.Time) (t time.Time) {
	for _, near := range []time.Time{clock.Add(-24 * time.Hour), clock.Add(24 * time.Hour)} {
		t = clock.Add(near.Sub(s.clock(near))).In(s.Zone)
		if s.clock(t).Equal(clock) {
			return t
		}
	}
	_, gapEnd := t.ZoneBounds()
	return gapEnd
}

// Due returns the latest slot after last that has come, and how many have.
func (s Schedule) Due(last, now time.Time) (slot time.Time, count int) {
	for next := s.Next(last); !next.IsZero() && !next.After(now); next = s.Next(next) {
		slot = next
		count = count + 1
	}
	return slot, count
}
