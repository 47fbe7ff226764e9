package contract

import "time"

// Deadline is a duration such as 8h, a local time such as 06:30, or an RFC 3339 time.
type Deadline string

const clockLayout = "15:04"

// IsClock reports whether it is a time of day.
func (d Deadline) IsClock() bool {
	_, err := time.Parse(clockLayout, string(d))
	return err == nil
}

// From is when something that starts at start must end. It is the zero time if the deadline is empty, or is none.
func (d Deadline) From(start time.Time) time.Time {
	text := string(d)
	for _, duration := range []string{text, text + "s"} {
		if length, err := time.ParseDuration(duration); err == nil && length > 0 {
			return start.Add(length)
		}
	}
	if clock, err := time.Parse(clockLayout, text); err == nil {
		at := time.Date(start.Year(), start.Month(), start.Day(), clock.Hour(), clock.Minute(), 0, 0, start.Location())
		if at.After(start) {
			return at
		}
		return at.AddDate(0, 0, 1)
	}
	at, _ := time.Parse(time.RFC3339, text)
	return at
}
