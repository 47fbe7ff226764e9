package schedule

import (
	"strings"
	"testing"
	"time"
)

func TestRefusals(t *testing.T) {
	for _, expression := range []string{
		"", "CRON_TZ=UTC", "CRON_TZ=UTC\t\t", "TZ=Mars/Base 0 2 * * *", "TZ=UTC TZ=UTC 0 2 * *", "0 0 30 2 *", ", * * * *", "0 0 0 * * *", "0 0 L * *",
		"@every 1d", "@every 0s", "@every -5m", "@every", "@reboot", "*/90 * * * *", "*/0 * * * *", "60 * * * *", "0 0 * * 8",
	} {
		if _, err := Parse(expression, ""); err == nil {
			t.Errorf("%q was accepted", expression)
		}
	}
}

func TestSlots(t *testing.T) {
	for _, test := range []struct{ expression, zone, from, want string }{
		{"0 0 * * 7", "", "2027-01-01T00:00:00Z", "01-03T00:00Z 01-10T00:00Z 01-17T00:00Z"},
		{"0 0 * * 6-7", "", "2027-01-01T00:00:00Z", "01-02T00:00Z 01-03T00:00Z 01-09T00:00Z"},
		{"CRON_TZ=Asia/Tokyo\t0  9 * * *", "", "2027-01-01T00:00:00Z", "01-02T09:00+09 01-03T09:00+09 01-04T09:00+09"},
		{"30 2 * * *", "America/New_York", "2027-03-13T00:00:00Z", "03-13T02:30-05 03-14T03:00-04 03-15T02:30-04"},
		{"30 1 * * *", "America/New_York", "2027-11-06T00:00:00Z", "11-06T01:30-04 11-07T01:30-04 11-08T01:30-05"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "10-31T02:30+02 11-01T02:30+01 11-02T02:30+01"},
		{"30 * * * *", "America/New_York", "2027-11-07T05:00:00Z", "11-07T01:30-04 11-07T01:30-05 11-07T02:30-05"},
	} {
		s, err := Parse(test.expression, test.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, test.from)
		var got []string
		for range 3 {
			at = s.Next(at)
			got = append(got, at.Format("01-02T15:04Z07"))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s in %s: got %s", test.expression, test.zone, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("*/5 2 1,29 2-3 mon")
	f.Add("@every 90m")
	f.Fuzz(func(t *testing.T, expression string) {
		s, err := Parse(expression, "Europe/Berlin")
		now := time.Date(2027, 3, 28, 0, 30, 0, 0, time.UTC)
		if err == nil && !s.Next(now).IsZero() && !s.Next(now).After(now) {
			t.Fatalf("the next slot is %s", s.Next(now))
		}
	})
}
